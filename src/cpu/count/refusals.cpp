#include "cpu/count/refusals.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "base/safe_text.h"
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

using Code = Obstacle::Code;

bool has_any_capability(std::initializer_list<int> capabilities, const SystemFiles& files) {
  constexpr std::string_view kKey = "CapEff:";
  // The kernel asks for them in the first user namespace, which alone maps every id.
  const std::string ids = files.read_proc("self/uid_map");
  if (!ids.empty() && split_words(ids).back() != "4294967295") return false;
  const std::string status = files.read_proc("self/status");
  for (const std::string_view line : split(status, '\n')) {
    if (!line.starts_with(kKey)) continue;
    const uint64_t held = whole_number(trim(line.substr(kKey.size())), 16).value_or(0);
    return std::ranges::any_of(capabilities, [&](int capability) { return (held >> capability & 1) != 0; });
  }
  return false;
}

Obstacle forbidden(AttachPoint place, bool user_mode, const SystemFiles& files) {
  const bool wide = place.pid == -1 || place.is_cgroup;
  const int needed_for_a_task = user_mode ? 2 : 1;
  const int needed = wide ? 0 : needed_for_a_task;
  const std::optional<int> level = effective_paranoia(files);
  if (level.value_or(needed) <= needed) {
    return {
        Code::kForbidden,
        "permission to count is denied: the process is another user's, or a container or security module forbids it",
        "run as the process's user or as root; give a container --cap-add PERFMON, and let its seccomp profile allow "
        "perf_event_open"};
  }
  return {Code::kForbidden,
          fmt::format("permission to count {} is denied, as kernel.perf_event_paranoid is {}",
                      wide ? "whole CPUs" : "this", *level),
          paranoia_remedy(needed, files)};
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

Obstacle explain_refusal(int error, AttachPoint place, bool user_mode, size_t descriptors, const SystemFiles& files) {
  switch (error) {
    case EACCES:
    case EPERM:
      return forbidden(place, user_mode, files);
    case EMFILE:
    case ENFILE: {
      constexpr size_t kOtherFiles = 32;
      rlimit limit{};
      getrlimit(RLIMIT_NOFILE, &limit);
      return {
          Code::kTooFewDescriptors,
          fmt::format("too few file descriptors: the events need {} besides rackgauge's own files, and the {}",
                      descriptors, error == ENFILE ? "system has no more" : fmt::format("limit is {}", limit.rlim_cur)),
          fmt::format("raise the limit to {} (ulimit -n), or count fewer events, CPUs or threads",
                      descriptors + kOtherFiles)};
    }
    case ENOSYS:
      return {Code::kNoPmu, "this kernel has no perf events",
              "use a kernel built with CONFIG_PERF_EVENTS, outside any emulator or sandbox"};
    case ESRCH:
      return {Code::kNeverRan, "the process ended before counting began", "start counting earlier"};
    case EBUSY:
      return {Code::kUnsupported, "another program has the PMU to itself", "stop the other profiler"};
    default:
      return {Code::kUnsupported,
              fmt::format("the event is not supported here, or not with these modifiers or this target ({})",
                          errno_text(error)),
              "choose another event from 'rackgauge events'"};
  }
}

std::optional<int> paranoia_level(const SystemFiles& files) {
  return parse_number<int>(files.read_proc("sys/kernel/perf_event_paranoid"));
}

bool has_perf_capability(const SystemFiles& files) { return has_any_capability({CAP_PERFMON, CAP_SYS_ADMIN}, files); }

std::optional<int> effective_paranoia(const SystemFiles& files) {
  const std::optional<int> level = paranoia_level(files);
  if (!level) return std::nullopt;
  const bool is_lifted =
      *level > kHighestUpstreamParanoia ? has_any_capability({CAP_SYS_ADMIN}, files) : has_perf_capability(files);
  return is_lifted ? -1 : *level;
}

std::string paranoia_remedy(int needed, const SystemFiles& files) {
  if (paranoia_level(files) <= kHighestUpstreamParanoia) {
    return fmt::format("sysctl kernel.perf_event_paranoid={}, or give the program CAP_PERFMON (setcap cap_perfmon+ep)",
                       needed);
  }
  return fmt::format(
      "sysctl kernel.perf_event_paranoid={}, and save the setting in /etc/sysctl.d; above {}, Debian's and Ubuntu's "
      "kernels ignore CAP_PERFMON",
      has_perf_capability(files) ? kHighestUpstreamParanoia : needed, kHighestUpstreamParanoia);
}

}  // namespace rackgauge::cpu
