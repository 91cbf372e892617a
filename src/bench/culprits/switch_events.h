// The perf events that record context switches and process names. Opening the first takes the kernel tens of
// milliseconds, so a process opens each once, and keeps it for its later steps.
#pragma once

#include <mutex>

#include "bench/culprits/process_table.h"
#include "cpu/sample/ring.h"

namespace rackgauge {

// The context switches of one CPU. Its descriptor is readable once a batch of records has gathered.
struct SwitchRing {
  void drain(const std::function<void(const cpu::Record&)>& take);

  unsigned cpu;
  perf_event_attr attributes;
  Fd event;
  cpu::RecordRing ring;
};

// Safe to share between threads.
class SwitchEvents {
 public:
  static SwitchEvents& of_this_process();

  // Starts recording on that CPU. Nothing if the kernel refuses, and `refusal` then says why and what to do.
  std::optional<SwitchRing> start(unsigned cpu, std::string& refusal);
  void stop(SwitchRing ring);

  // Before a step in which any ring has started.
  void prepare_names();
  // Before rings are drained.
  void update_names();
  ProcessIdentity identify(pid_t pid, Nanos now);

 private:
  SwitchEvents();
  void open_name_rings();
  void drain_name_rings();

  const pid_t process_ = getpid();
  std::mutex mutex_;
  std::vector<SwitchRing> stopped_;
  // Of every CPU: a process may get its name on one CPU, run on another, and exit before /proc can be asked.
  std::vector<cpu::RecordRing> name_rings_;
  perf_event_attr name_attributes_{};
  ProcessTable processes_;
  std::optional<Nanos> all_read_at_;
  bool lost_names_ = false;
};

// Whether /proc shows our own PID namespace, so that its numbers are those of the records.
bool proc_is_ours();

}  // namespace rackgauge
