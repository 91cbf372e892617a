#include "base/cgroup_limits.h"

#include <unistd.h>

#include <algorithm>

#include "base/text.h"

namespace rackgauge {
namespace {

namespace fs = std::filesystem;

// No limit is written as "max" or -1.
std::optional<uint64_t> limit_in(std::string_view text) {
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number > 0 ? std::optional(number) : std::nullopt;
}

// Our cgroup and those above it, in both versions. In a container only the last may exist, and is then its own.
std::vector<fs::path> folders_of(std::string_view controller, const SystemFiles& files) {
  std::vector<fs::path> folders;
  const std::string memberships = files.read_proc("self/cgroup");
  for (const std::string_view line : split(memberships, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ','), controller) == 0) continue;
    folders.push_back(fs::path("fs/cgroup") / (unified ? "" : controller));
    const fs::path group = line.substr(fields[0].size() + fields[1].size() + 2);  // its name may hold colons
    for (const fs::path& part : group.relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

std::optional<double> quota_in(const fs::path& folder, const SystemFiles& files) {
  std::string text = files.read_sys(folder / "cpu.max");
  if (text.empty())
    text = files.read_sys(folder / "cpu.cfs_quota_us") + ' ' + files.read_sys(folder / "cpu.cfs_period_us");
  const std::vector<std::string_view> words = split(text, ' ');
  const std::optional<uint64_t> quota = limit_in(words.front());
  const std::optional<uint64_t> period = limit_in(words.back());
  if (words.size() != 2 || !quota || !period) return std::nullopt;
  return static_cast<double>(*quota) / static_cast<double>(*period);
}

}  // namespace

CgroupLimits CgroupLimits::read(const SystemFiles& files) {
  CgroupLimits least{.memory_bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))};
  for (const fs::path& folder : folders_of("cpu", files)) {
    const std::optional<double> quota = quota_in(folder, files);
    if (!quota) continue;
    least.cpus = std::min(*quota, least.cpus.value_or(*quota));
    least.quota_cgroups.push_back(folder);
  }
  for (const fs::path& folder : folders_of("memory", files)) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"})
      least.memory_bytes = std::min(least.memory_bytes, limit_in(files.read_sys(folder / name)).value_or(UINT64_MAX));
  }
  return least;
}

}  // namespace rackgauge
