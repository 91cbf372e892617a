#pragma once

#include <sys/types.h>

#include "cpu/count/kernel.h"
#include "cpu/events/event.h"

namespace rackgauge::cpu {

// Whose events are counted.
struct Target {
  // From its exec on, with its children.
  static Target command(pid_t waiting_child);
  // With the threads that they have now, and whatever those start. Throws if one does not exist.
  static Target processes(const std::vector<pid_t>& pids, const SystemFiles& files);
  static Target threads(const std::vector<pid_t>& tids, const SystemFiles& files);
  static Target this_thread();
  // Whatever runs there; on every CPU if `cpus` is empty. Throws if one is not online.
  static Target on_cpus(const CpuList& cpus, const SystemFiles& files);
  // A path, or a name below the cgroup mount.
  static Target cgroup(const std::string& name, const CpuList& cpus, const SystemFiles& files);

  bool follows_tasks() const { return !tasks.empty(); }
  // Whether all that runs on each counted core is counted.
  bool is_core_wide(const SystemFiles& files) const;
  // Where to open an event of that PMU, which is null for the kernel's own events.
  std::vector<AttachPoint> attach_points(const Pmu* pmu) const;

  std::string description;
  std::vector<pid_t> tasks;
  CpuList cpus;
  std::shared_ptr<const Fd> cgroup_folder;
  bool with_children = false;
  bool starts_at_exec = false;
  bool is_whole_machine = false;
  bool by_cpu = false;  // Each CPU's figures are wanted beside the sums.
};

}  // namespace rackgauge::cpu
