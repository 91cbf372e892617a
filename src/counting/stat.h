// `rackgauge stat`.
#pragma once

#include <sys/types.h>

#include "counting/listings.h"

namespace rackgauge::cpu {

// A command that waits just before its exec, so that counters can be attached to it. It has the signal handling and
// limits that we had when it was made. If it is never released, it ends without running.
class Child {
 public:
  Child(std::span<const std::string> words, bool output_to_standard_error);

  pid_t pid() const { return pid_; }
  // Returns 0 once the command has started, and else the errno of its exec.
  int release();
  // How the command ended, without its words; nothing while it runs. Does not wait.
  std::optional<CountedCommand> exit_info() const;

 private:
  Fd line_;
  pid_t pid_;
};

struct StatPlan {
  CatalogSources sources;
  // With neither, a few of the kernel's and the CPU's are counted.
  std::vector<std::string> event_lists;
  std::vector<std::string> metrics;
  // The target. With none of these it is the command.
  std::vector<pid_t> pids;
  std::vector<pid_t> tids;
  std::optional<std::string> cgroup;
  CpuList cpus;
  bool all_cpus = false;

  std::vector<std::string> command;
  std::optional<Nanos> interval;
  std::optional<Nanos> duration;
  bool keep_intervals = false;  // The first ones, up to a limit on their figures.
};

// Counts until the command or the target's tasks end, the time is up, or a signal asks. `child` is the plan's command,
// or null. Signals that it has not had too are passed on to it, and it decides whether to end. The calling thread must
// be the only one.
//
// While it counts, `result.intervals` holds only the interval that the observer is being told of. Without a command,
// counting also ends when `has_reader` then returns false.
void run_stat(const StatPlan& plan, Child* child, StatResult& result, Observer& observer,
              const std::function<bool()>& has_reader);

}  // namespace rackgauge::cpu
