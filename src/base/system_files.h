#pragma once

#include <filesystem>
#include <string>

namespace rackgauge {

// Reads /sys and /proc, or folders that stand in for them.
struct SystemFiles {
  std::filesystem::path sysfs = "/sys";
  std::filesystem::path procfs = "/proc";

  // The file's text without surrounding white space; empty if it cannot be read.
  std::string read_sys(const std::filesystem::path& relative) const;
  std::string read_proc(const std::filesystem::path& relative) const;
};

}  // namespace rackgauge
