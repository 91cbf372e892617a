// Keeps a ProcessTable up to date from the kernel's records of forks, names and exits. It takes all of /proc to start
// one, so a process has one for all its steps.
#pragma once

#include <mutex>

#include "bench/culprits/process_table.h"
#include "cpu/sample/ring.h"

namespace rackgauge {

// Safe to share between threads.
class ProcessNames {
 public:
  static ProcessNames& of_this_process();

  // Before a step, once it is known that whole CPUs may be recorded.
  void prepare();
  // Before records of those CPUs are read.
  void update();
  ProcessIdentity identify(pid_t pid, Nanos now);

 private:
  ProcessNames();
  void open_rings();
  void drain_rings();

  const pid_t process_ = getpid();
  std::mutex mutex_;
  // Of every CPU: a process may get its name on one CPU, run on another, and exit before /proc can be asked.
  std::vector<cpu::RecordRing> rings_;
  perf_event_attr attributes_{};
  ProcessTable processes_;
  std::optional<Nanos> all_read_at_;
  bool lost_names_ = false;
};

}  // namespace rackgauge
