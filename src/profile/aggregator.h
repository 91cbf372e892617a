// Adds a profile's records, in order of time, to its stacks and its threads' times.
#pragma once

#include "profile/plan.h"
#include "profile/record/recorder.h"
#include "profile/symbolizer.h"
#include "profile/thread_tracker.h"

namespace rackgauge::profile {

class Aggregator {
 public:
  // `result` has its events already.
  Aggregator(const std::vector<RingSource>& sources, const cpu::Target& target, ThreadTracker::Settings settings,
             ProfileResult& result);

  // Learns the names, maps and states of the threads that a profile attaches to.
  void meet_running_threads();
  void add(const QueuedRecord& queued);
  // Finds where threads wait, if the kernel does not tell and a look is due. Returns when the next one is. Looks keep
  // their own time: records come when the program runs, so looks that followed them would miss its waits.
  Deadline look_at_blocked_threads();
  void finish(Nanos end);

  bool lacks_kernel_symbols() const { return symbolizer_.lacks_kernel_symbols(); }

 private:
  struct GroupReading {
    std::vector<uint64_t> totals;
    uint64_t gaps = 0;  // Its ring's, at the time.
  };
  struct Ring {
    RingSource source;
    Nanos last_record = 0;
    Nanos throttled_since = 0;
    uint64_t gaps = 0;                                 // How often samples were lost or throttled.
    std::unordered_map<pid_t, GroupReading> readings;  // Of each thread; or of the whole CPU, under 0.
  };

  void on(Ring& ring, const cpu::Record& record, const cpu::SampleRecord& sample);
  void on(Ring& ring, const cpu::Record& record, const cpu::SwitchRecord& change);
  void on(Ring& ring, const cpu::Record& record, const cpu::MapRecord& map);
  void on(Ring& ring, const cpu::Record& record, const cpu::NameRecord& name);
  void on(Ring& ring, const cpu::Record& record, const cpu::TaskRecord& task);
  void on(Ring& ring, const cpu::Record& record, const cpu::LostRecord& lost);
  void on(Ring& ring, const cpu::Record& record, const cpu::ThrottleRecord& throttle);

  // Adds the thread if it is new. Returns whether it is one that can be followed: not idle, hidden or exiting.
  bool meet(ThreadTracker::Task task);
  std::string name_of(const cpu::Record& record, const cpu::SampleRecord& sample) const;
  void add_counts(Ring& ring, pid_t tid, const cpu::SampleRecord& sample, std::vector<uint64_t>& counts) const;
  void end_thread(const cpu::TaskRecord& task, Nanos time);
  void look_at(ThreadTracker::Task task);

  const cpu::Target& target_;
  ThreadTracker::Settings settings_;
  ProfileResult& result_;
  std::vector<Ring> rings_;
  StackTable table_;
  Symbolizer symbolizer_{table_};
  ThreadTracker threads_{table_, settings_};
  // A whole CPU's events still see a thread after its exit record. These are the latest to end.
  std::unordered_map<pid_t, std::string> exiting_;
  std::deque<pid_t> order_of_exits_;
  Deadline next_look_ = Deadline::after(0);
};

}  // namespace rackgauge::profile
