#pragma once

#include "base/system_files.h"
#include "base/time.h"
#include "check/node/waiver.h"

namespace rackgauge::node {

struct CheckPlan {
  SystemFiles files;
  std::string baseline_file;
  std::string kernel_log_file;  // Empty for the running kernel's.
  std::vector<Waiver> waivers;
  Nanos timeout = 20 * kSecond;  // For reading the whole node.
};

}  // namespace rackgauge::node
