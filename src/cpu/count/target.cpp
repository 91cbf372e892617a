#include "cpu/count/target.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/safe_text.h"
#include "cpu/layout.h"
#include "cpu/parsing.h"

namespace rackgauge::cpu {
namespace {

std::vector<std::string> threads_of(pid_t pid, std::string_view noun, const SystemFiles& files) {
  std::vector<std::string> names = names_in(files.procfs / std::to_string(pid) / "task");
  if (names.empty()) throw Error(fmt::format("there is no {} {}", noun, pid), "check the number with ps");
  return names;
}

template <typename Value>
std::vector<Value> without_repeats(const std::vector<Value>& values) {
  const std::set<Value> set(values.begin(), values.end());
  return {set.begin(), set.end()};
}

}  // namespace

Target Target::command(pid_t waiting_child) {
  return {.description = "the command and its children",
          .tasks = {waiting_child},
          .with_children = true,
          .starts_at_exec = true};
}

Target Target::processes(const std::vector<pid_t>& pids, const SystemFiles& files) {
  std::vector<pid_t> tasks;
  for (const pid_t pid : pids) {
    for (const std::string& name : threads_of(pid, "process", files))
      tasks.push_back(static_cast<pid_t>(whole_number(name).value_or(pid)));
  }
  return {.description = fmt::format("process {}", fmt::join(pids, ", ")),
          .tasks = without_repeats(tasks),
          .with_children = true};
}

Target Target::threads(const std::vector<pid_t>& tids, const SystemFiles& files) {
  for (const pid_t tid : tids) threads_of(tid, "thread", files);
  return {.description = fmt::format("thread {}", fmt::join(tids, ", ")), .tasks = without_repeats(tids)};
}

Target Target::this_thread() { return {.description = "this thread", .tasks = {0}}; }

Target Target::on_cpus(const CpuList& cpus, const SystemFiles& files) {
  const CpuList online = online_cpus(files);
  if (online.empty()) throw Error("sysfs does not say which CPUs are online", "mount it at /sys, or correct --sysfs");
  for (const unsigned cpu : cpus) {
    if (!std::ranges::binary_search(online, cpu))
      throw usage_error(fmt::format("CPU {} is not online", cpu), "choose from " + format_cpu_list(online));
  }
  if (cpus.empty()) return {.description = "the whole machine", .cpus = online, .is_whole_machine = true};
  return {.description = "CPU " + format_cpu_list(cpus), .cpus = without_repeats(cpus)};
}

Target Target::cgroup(const std::string& name, const CpuList& cpus, const SystemFiles& files) {
  Target target = on_cpus(cpus, files);
  target.description = terminal_text("cgroup " + name) + (cpus.empty() ? "" : " on " + target.description);
  target.is_whole_machine = false;
  // The controller is in a hierarchy of its own if that is mounted, and else in the unified one.
  const std::filesystem::path mounts = files.sysfs / "fs/cgroup";
  const std::filesystem::path below = std::filesystem::path(name).relative_path();
  for (const std::filesystem::path& folder :
       {mounts / "perf_event" / below, mounts / "unified" / below, mounts / below, std::filesystem::path(name)}) {
    if (access((folder / "cgroup.procs").c_str(), F_OK) != 0) continue;
    target.cgroup_folder = std::make_shared<const Fd>(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!target.cgroup_folder->valid()) throw errno_error("cannot open " + target.description, "run as root");
    return target;
  }
  throw Error(terminal_text(fmt::format("there is no cgroup '{}'", name)),
              "name a cgroup below " + mounts.string() + ", such as system.slice");
}

bool Target::is_core_wide(const SystemFiles& files) const {
  const auto is_counted = [&](unsigned cpu) { return std::ranges::binary_search(cpus, cpu); };
  return !follows_tasks() && !cgroup_folder && (is_whole_machine || std::ranges::all_of(cpus, [&](unsigned cpu) {
                                                  return std::ranges::all_of(threads_of_core(cpu, files), is_counted);
                                                }));
}

std::vector<AttachPoint> Target::attach_points(const Pmu* pmu) const {
  std::vector<AttachPoint> places;
  if (pmu != nullptr && pmu->is_uncore) {
    for (const unsigned cpu : pmu->cpus) places.push_back({.cpu = static_cast<int>(cpu)});
    return places;
  }
  for (const pid_t task : tasks) places.push_back({.pid = task});
  for (const unsigned cpu : cpus) {
    if (pmu != nullptr && !pmu->cpus.empty() && std::ranges::count(pmu->cpus, cpu) == 0) continue;
    places.push_back({cgroup_folder ? cgroup_folder->get() : -1, static_cast<int>(cpu), cgroup_folder != nullptr});
  }
  return places;
}

}  // namespace rackgauge::cpu
