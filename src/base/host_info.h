#pragma once

#include "base/json/fields.h"
#include "base/system_files.h"

namespace rackgauge {

// Which machine a figure came from.
struct HostInfo {
  std::string name;
  std::string boot_id;  // Equal for two processes that share a kernel, and so its CPUs. Empty if unknown.
  std::string kernel;
  std::string architecture;
  RACKGAUGE_FIELDS(name, or_null(boot_id), kernel, architecture)

  static HostInfo read(const SystemFiles& files);

  bool shares_kernel_with(const HostInfo& other) const { return !boot_id.empty() && boot_id == other.boot_id; }
};

}  // namespace rackgauge
