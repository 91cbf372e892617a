#include "bench/control/local_proof.h"

#include <sys/prctl.h>

#include "sources/mounts.h"

namespace rackgauge::control {
namespace {

constexpr size_t kLongestThreadName = 15;

// NSpid has a thread's number in each PID namespace, from that of /proc down to its own.
size_t namespace_depth(std::string_view status) {
  std::string_view numbers = sources::line_after("NSpid:", status);
  size_t depth = 0;
  while (!sources::take_word(numbers).empty()) ++depth;
  return depth;
}

// The options of the proc file system that is uppermost at /proc. None if something else is there, or covers a process.
std::optional<std::string_view> proc_options(std::string_view mountinfo) {
  std::optional<std::string_view> options;
  while (!mountinfo.empty()) {
    const sources::Mount mount = sources::Mount::parse(sources::take_line(mountinfo));
    if (mount.point.starts_with("/proc/") && mount.point.size() > 6 && sources::is_digit(mount.point[6])) return {};
    if (mount.point != "/proc") continue;
    options = mount.type == "proc" && mount.root == "/" ? std::optional(mount.super_options) : std::nullopt;
  }
  return options;
}

bool sees_through_hidepid(std::string_view status) {
  constexpr uint64_t kCapSysPtrace = uint64_t{1} << 19;
  std::string_view capabilities = sources::line_after("CapEff:", status);
  const uint64_t held = parse_number<uint64_t>(sources::take_word(capabilities), 16).value_or(0);
  // Any user has every capability in a user namespace of its own, but is not root as we see it.
  return sources::number_after("Uid:", status) == 0 && (held & kCapSysPtrace) != 0;
}

}  // namespace

LocalProof::LocalProof(const std::string& run) {
  prctl(PR_GET_NAME, usual_name_.data());
  prctl(PR_SET_NAME, run.substr(0, kLongestThreadName).c_str());
}

LocalProof::~LocalProof() { prctl(PR_SET_NAME, usual_name_.data()); }

bool could_list_processes(const SystemFiles& files, pid_t thread, const std::string& run) {
  const std::filesystem::path folder = std::to_string(thread);
  if (thread <= 0 || run.size() < kLongestThreadName) return false;
  if (files.read_proc(folder / "comm") != run.substr(0, kLongestThreadName)) return false;
  const std::string status = files.read_proc(folder / "status");
  if (namespace_depth(status) != 1 || namespace_depth(files.read_proc("self/status")) != 1) return false;
  const std::string mountinfo = files.read_proc(folder / "mountinfo");
  const std::optional<std::string_view> options = proc_options(mountinfo);
  // The kernel lists hidepid only where it is on.
  return options && (options->find("hidepid=") == std::string_view::npos || sees_through_hidepid(status));
}

}  // namespace rackgauge::control
