#include "cpu/count/holders.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "cpu/layout.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

constexpr size_t kMostNamed = 5;

bool is_agent(const std::string& pid, const SystemFiles& files) {
  const std::string line = files.read_proc(pid + "/cmdline");
  const std::vector<std::string_view> words = split(line, '\0');
  return words.size() > 1 && words[1] == "agent" && std::filesystem::path(words[0]).filename() == "rackgauge";
}

// Names a process that has a perf event open. Empty if it has none, or if that cannot be told and it is not our agent.
std::string describe_if_holder(const std::string& pid, const SystemFiles& files) {
  const std::filesystem::path folder = files.procfs / pid / "fd";
  const std::vector<std::string> descriptors = names_in(folder);
  // The descriptors of another user's process are hidden.
  if (descriptors.empty())
    return is_agent(pid, files) ? fmt::format("rackgauge agent (pid {}, if it was given -M)", pid) : "";
  const bool counts = std::ranges::any_of(descriptors, [&](const std::string& descriptor) {
    std::error_code closed;
    return std::filesystem::read_symlink(folder / descriptor, closed) == "anon_inode:[perf_event]";
  });
  if (!counts) return "";
  return fmt::format("{} (pid {})",
                     is_agent(pid, files) ? "rackgauge agent" : terminal_text(files.read_proc(pid + "/comm")), pid);
}

}  // namespace

std::string counter_holders(const SystemFiles& files) {
  std::vector<std::string> holders;
  for (const std::string& name : names_in(files.procfs)) {
    if (!whole_number(name) || name == std::to_string(getpid())) continue;
    if (std::string holder = describe_if_holder(name, files); !holder.empty()) holders.push_back(std::move(holder));
  }
  if (const size_t found = holders.size(); found > kMostNamed) {
    holders.resize(kMostNamed);
    holders.push_back(fmt::format("{} more", found - kMostNamed));
  }
  if (watchdog_is_on(files)) holders.emplace_back("the NMI watchdog (sysctl kernel.nmi_watchdog=0)");
  return fmt::to_string(fmt::join(holders, ", "));
}

}  // namespace rackgauge::cpu
