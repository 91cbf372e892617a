#include "cpu/count/refusals.h"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/resource.h>

#include <cerrno>

#include "base/text.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

using Code = Obstacle::Code;

Obstacle forbidden(AttachPoint place, bool user_mode, const SystemFiles& files) {
  const bool wide = place.pid == -1 || place.is_cgroup;
  const int needed_for_a_task = user_mode ? 2 : 1;
  const int needed = wide ? 0 : needed_for_a_task;
  const std::optional<int> level = paranoia_level(files);
  if (has_perf_capability(files) || level.value_or(needed) <= needed) {
    return {
        Code::kForbidden,
        "permission to count is denied: the process is another user's, or a container or security module forbids it",
        "run as its user or as root; give a container --cap-add PERFMON, and let its seccomp profile allow "
        "perf_event_open"};
  }
  return {Code::kForbidden,
          fmt::format("permission to count {} is denied, as kernel.perf_event_paranoid is {}",
                      wide ? "whole CPUs" : "this", *level),
          fmt::format("sysctl kernel.perf_event_paranoid={}, or give the program CAP_PERFMON (setcap cap_perfmon+ep)",
                      needed)};
}

}  // namespace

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
      return {Code::kTooFewDescriptors,
              fmt::format("too few file descriptors: the events need {} besides our own files, and the {}", descriptors,
                          error == ENFILE ? "system has no more" : fmt::format("limit is {}", limit.rlim_cur)),
              fmt::format("raise the limit to {} (ulimit -n), or count fewer events, CPUs or threads",
                          descriptors + kOtherFiles)};
    }
    case ENOSYS:
      return {Code::kNoPmu, "this kernel has no perf events",
              "use one built with CONFIG_PERF_EVENTS, outside any emulator or sandbox"};
    case ESRCH:
      return {Code::kNeverRan, "it ended before counting began", "count it earlier"};
    case EBUSY:
      return {Code::kUnsupported, "another program has the PMU to itself", "stop the other profiler"};
    default:
      return {Code::kUnsupported,
              fmt::format("the event is not supported here, or not with these modifiers or this target ({})",
                          errno_text(error)),
              "choose another from 'rackgauge events'"};
  }
}

std::optional<int> paranoia_level(const SystemFiles& files) {
  return parse_number<int>(files.read_proc("sys/kernel/perf_event_paranoid"));
}

bool has_perf_capability(const SystemFiles& files) {
  constexpr std::string_view kKey = "CapEff:";
  const std::string status = files.read_proc("self/status");
  for (const std::string_view line : split(status, '\n')) {
    if (!line.starts_with(kKey)) continue;
    const uint64_t held = whole_number(trim(line.substr(kKey.size())), 16).value_or(0);
    return (held & (uint64_t{1} << CAP_PERFMON | uint64_t{1} << CAP_SYS_ADMIN)) != 0;
  }
  return false;
}

}  // namespace rackgauge::cpu
