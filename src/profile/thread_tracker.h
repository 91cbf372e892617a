// Follows each thread from one context switch to the next, so that its running and its waiting add up to its life.
#pragma once

#include <deque>

#include "profile/stack_table.h"

namespace rackgauge::profile {

inline constexpr size_t kMostThreads = 10'000;
inline constexpr size_t kMostSlices = 50'000;
// How often blocked threads are looked at, where the kernel gives no stacks. It keeps out of step with round periods.
inline constexpr Nanos kLookPeriod = 9'700 * kMicrosecond;

// Times are on the monotonic clock, and come in order. Calls for a thread that was never added do nothing.
class ThreadTracker {
 public:
  struct Settings {
    Nanos start = 0;
    bool follows_switches = false;  // Without them it keeps only names.
    bool keeps_slices = false;
    bool keeps_waits = false;      // Time off the CPU goes to stacks.
    bool estimates_waits = false;  // Those stacks come from saw_running() and saw_blocked(), not from will_wait_at().
  };
  struct Task {
    pid_t pid = 0;
    pid_t tid = 0;
  };

  ThreadTracker(StackTable& table, Settings settings) : table_(table), settings_(settings) {}

  // Null if it was never added, or has ended.
  const std::string* name(pid_t tid) const;
  // Its life begins with the first thing that is heard of it.
  void add(Task task, std::string name);
  void rename(pid_t tid, std::string_view name);
  // It was just made, and waits for a CPU.
  void born(pid_t tid, Nanos time);
  // It was there at the start. Its first switch shows whether that state was right.
  void found(pid_t tid, ThreadState state);
  // Returns whether it was the last of its process.
  bool end(pid_t tid, Nanos time);
  // An exec ends every other thread of its process.
  void end_others(Task survivor, Nanos time);

  void switched_in(pid_t tid, Nanos time, unsigned cpu);
  void switched_out(pid_t tid, Nanos time, unsigned cpu, bool was_preempted);
  void woken(pid_t tid, Nanos time);
  // That CPU's switches between those times are lost.
  void lost(unsigned cpu, Nanos from, Nanos to);

  void saw_running(pid_t tid, Nanos time, unsigned cpu, std::optional<TraceId> trace);
  // The stack of the switch that follows.
  void will_wait_at(pid_t tid, TraceId trace);
  // A look from outside. It may come ahead of the switches before it.
  void saw_blocked(pid_t tid, Nanos time, TraceId trace);
  // All but those that have long been in a wait whose stack is known.
  std::vector<Task> worth_a_look(Nanos now) const;

  // Ends every thread, and fills in the result's times and threads.
  void finish(Nanos time, ProfileResult& result);

 private:
  struct Look {
    Nanos time;
    TraceId trace;
  };
  struct Thread {
    ProfileResult::Thread totals;
    uint64_t serial = 0;
    std::optional<Nanos> since;        // None until its life begins.
    std::optional<ThreadState> state;  // None if it is not known.
    bool is_presumed = false;
    std::optional<unsigned> cpu;
    std::optional<TraceId> trace;       // Where it waits.
    std::optional<TraceId> next_trace;  // Where it is about to.
    std::deque<Look> looks;
    // Blocked time that no look fell into, and the stacks that it is shared among.
    Nanos unseen_ns = 0;
    uint64_t unseen_waits = 0;
    std::map<uint32_t, double> shares_of_unseen;
  };
  struct KeptSlice {
    uint64_t thread;
    ProfileResult::Slice slice;
  };
  struct KeptThread {
    uint64_t serial;
    ProfileResult::Thread totals;
  };

  Thread* find(pid_t tid);
  void enter(Thread& thread, std::optional<ThreadState> state, Nanos time);
  std::optional<uint32_t> charge_wait(Thread& thread, ThreadState state, Nanos from, Nanos to);
  void share_out_unseen(Thread& thread);
  uint32_t stack_without_frames(const Thread& thread, ThreadState state);

  StackTable& table_;
  Settings settings_;
  std::unordered_map<pid_t, Thread> threads_;
  std::unordered_map<pid_t, size_t> threads_of_process_;
  uint64_t next_serial_ = 0;
  ProfileResult::Times times_;
  // Heaps, with the shortest on top.
  std::vector<KeptThread> ended_;
  std::vector<KeptSlice> slices_;
  uint64_t threads_dropped_ = 0;
  Nanos slice_floor_ = 0;
};

}  // namespace rackgauge::profile
