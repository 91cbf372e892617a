#include "base/system_files.h"

#include <fstream>
#include <sstream>

#include "base/text.h"

namespace rackgauge {
namespace {

std::string read_trimmed(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return std::string(trim(text.str()));
}

}  // namespace

std::string SystemFiles::read_sys(const std::filesystem::path& relative) const {
  return read_trimmed(sysfs / relative);
}

std::string SystemFiles::read_proc(const std::filesystem::path& relative) const {
  return read_trimmed(procfs / relative);
}

}  // namespace rackgauge
