#include "profile/thread_tracker.h"

namespace rackgauge::profile {
namespace {

using enum ThreadState;

Nanos& time_in(ProfileResult::Times& times, std::optional<ThreadState> state) {
  if (!state) return times.unknown_ns;
  if (*state == kRunning) return times.running_ns;
  return *state == kRunnable ? times.runnable_ns : times.blocked_ns;
}

// Adds to a heap that holds the `most` longest. Returns the length of the one that it left out, if any.
template <typename Item>
std::optional<Nanos> keep_longest(std::vector<Item>& heap, size_t most, Item item, auto length_of) {
  if (heap.size() == most && length_of(item) <= length_of(heap.front())) return length_of(item);
  heap.push_back(std::move(item));
  std::ranges::push_heap(heap, std::greater(), length_of);
  if (heap.size() <= most) return std::nullopt;
  std::ranges::pop_heap(heap, std::greater(), length_of);
  const Nanos dropped = length_of(heap.back());
  heap.pop_back();
  return dropped;
}

}  // namespace

ThreadTracker::Thread* ThreadTracker::find(pid_t tid) {
  const auto found = threads_.find(tid);
  return found != threads_.end() ? &found->second : nullptr;
}

const std::string* ThreadTracker::name(pid_t tid) const {
  const auto found = threads_.find(tid);
  return found != threads_.end() ? &found->second.totals.name : nullptr;
}

void ThreadTracker::add(Task task, std::string name) {
  Thread thread{.totals = {.pid = task.pid, .tid = task.tid, .name = std::move(name)}, .serial = next_serial_++};
  if (threads_.try_emplace(task.tid, std::move(thread)).second) ++threads_of_process_[task.pid];
}

void ThreadTracker::rename(pid_t tid, std::string_view name) {
  if (Thread* thread = find(tid)) thread->totals.name = name;
}

void ThreadTracker::born(pid_t tid, Nanos time) {
  Thread* thread = find(tid);
  if (thread == nullptr) return;
  enter(*thread, kRunnable, time);
  thread->trace = table_.trace({table_.marker("[starting]")});
}

void ThreadTracker::found(pid_t tid, ThreadState state) {
  Thread* thread = find(tid);
  if (thread == nullptr) return;
  enter(*thread, state, settings_.start);
  thread->is_presumed = true;
}

uint32_t ThreadTracker::stack_without_frames(const Thread& thread, ThreadState state) {
  return table_.stack(table_.trace({table_.marker("[no stack]")}), thread.totals.name, state);
}

std::optional<uint32_t> ThreadTracker::charge_wait(Thread& thread, ThreadState state, Nanos from, Nanos to) {
  for (; !thread.looks.empty() && thread.looks.front().time <= to; thread.looks.pop_front()) {
    if (state == kBlocked && thread.looks.front().time >= from) thread.trace = thread.looks.front().trace;
  }
  const bool is_estimated = settings_.estimates_waits && state == kBlocked;
  if (!thread.trace && is_estimated) {
    thread.unseen_ns += to - from;
    ++thread.unseen_waits;
    return std::nullopt;
  }
  const uint32_t stack =
      thread.trace ? table_.stack(*thread.trace, thread.totals.name, state) : stack_without_frames(thread, state);
  ++table_[stack].samples;
  table_[stack].wait_ns += to - from;
  // A wait shorter than the period is seen with a chance of length / period. So each one that is seen stands for
  // others like it, which together last the rest of a period.
  if (is_estimated && to - from < kLookPeriod)
    thread.shares_of_unseen[stack] += static_cast<double>(kLookPeriod - (to - from));
  return stack;
}

void ThreadTracker::share_out_unseen(Thread& thread) {
  if (thread.unseen_waits == 0) return;
  double expected = 0;
  for (const auto& [stack, share] : thread.shares_of_unseen) expected += share;
  // The looks vouch for about `expected`. Far more than that, and they have been failing.
  const auto unseen = static_cast<double>(thread.unseen_ns);
  const double scale = unseen <= 2 * expected ? unseen / expected : 1;
  Nanos left = thread.unseen_ns;
  uint64_t waits_left = thread.unseen_waits;
  for (const auto& [stack, share] : thread.shares_of_unseen) {
    const Nanos time = std::min<Nanos>(left, std::llround(std::ceil(share * scale)));
    const uint64_t waits = time == left
                               ? waits_left
                               : std::min<uint64_t>(waits_left, std::llround(static_cast<double>(thread.unseen_waits) *
                                                                             static_cast<double>(time) / unseen));
    table_[stack].wait_ns += time;
    table_[stack].samples += waits;
    left -= time;
    waits_left -= waits;
  }
  if (left == 0) return;
  ProfileResult::Stack& rest = table_[stack_without_frames(thread, kBlocked)];
  rest.wait_ns += left;
  rest.samples += waits_left;
}

void ThreadTracker::enter(Thread& thread, std::optional<ThreadState> state, Nanos time) {
  if (!settings_.follows_switches) return;
  if (!thread.since) thread.totals.start_ns = time - settings_.start;
  const Nanos from = thread.since.value_or(time);
  const Nanos to = std::max(from, time);
  const std::optional<ThreadState> left = std::exchange(thread.state, state);
  thread.since = to;
  thread.is_presumed = false;
  if (to == from) return;
  thread.totals.life_ns += to - from;
  time_in(thread.totals.times, left) += to - from;
  time_in(times_, left) += to - from;
  if (!left) return;
  ProfileResult::Slice slice{.state = *left, .start_ns = from - settings_.start, .length_ns = to - from};
  if (*left == kRunning) {
    slice.cpu = thread.cpu;
  } else if (settings_.keeps_waits) {
    slice.stack = charge_wait(thread, *left, from, to);
  }
  if (!settings_.keeps_slices) return;
  const std::optional<Nanos> dropped = keep_longest(slices_, kMostSlices, {thread.serial, slice},
                                                    [](const KeptSlice& kept) { return kept.slice.length_ns; });
  slice_floor_ = std::max(slice_floor_, dropped.value_or(0));
}

void ThreadTracker::switched_in(pid_t tid, Nanos time, unsigned cpu) {
  Thread* thread = find(tid);
  if (thread == nullptr) return;
  // It cannot have been running. Either it was only presumed to, or the record of its leaving is lost.
  if (thread->state == kRunning) thread->state = thread->is_presumed ? std::optional(kRunnable) : std::nullopt;
  enter(*thread, kRunning, time);
  thread->cpu = cpu;
  thread->trace.reset();
}

void ThreadTracker::switched_out(pid_t tid, Nanos time, unsigned cpu, bool was_preempted) {
  Thread* thread = find(tid);
  if (thread == nullptr) return;
  if (thread->state != kRunning) thread->state = thread->is_presumed ? std::optional(kRunning) : std::nullopt;
  thread->cpu = cpu;
  enter(*thread, was_preempted ? kRunnable : kBlocked, time);
  if (settings_.estimates_waits) {
    // A thread is preempted at a random point of its work, for which its last sample stands.
    thread->trace = was_preempted ? thread->next_trace : std::nullopt;
  } else {
    thread->trace = std::exchange(thread->next_trace, std::nullopt);
  }
}

void ThreadTracker::woken(pid_t tid, Nanos time) {
  if (Thread* thread = find(tid); thread != nullptr && thread->state == kBlocked) enter(*thread, kRunnable, time);
}

void ThreadTracker::lost(unsigned cpu, Nanos from, Nanos to) {
  for (auto& [tid, thread] : threads_) {
    const std::optional<ThreadState> state = thread.state;
    if (!thread.since || (state == kRunning && thread.cpu != cpu)) continue;
    enter(thread, std::nullopt, from);
    // A thread that was off the CPU may have run there meanwhile. Most did not, and are in the same wait.
    if (state != kRunning) enter(thread, state, to);
  }
}

void ThreadTracker::saw_running(pid_t tid, Nanos time, unsigned cpu, std::optional<TraceId> trace) {
  Thread* thread = find(tid);
  if (thread == nullptr) return;
  if (thread->is_presumed) thread->state = kRunning;
  if (!thread->state) enter(*thread, kRunning, time);
  if (thread->state == kRunning) thread->cpu = cpu;
  thread->is_presumed = false;
  if (settings_.estimates_waits && trace) thread->next_trace = trace;
}

void ThreadTracker::will_wait_at(pid_t tid, TraceId trace) {
  if (Thread* thread = find(tid)) thread->next_trace = trace;
}

void ThreadTracker::saw_blocked(pid_t tid, Nanos time, TraceId trace) {
  if (Thread* thread = find(tid)) thread->looks.push_back({time, trace});
}

std::vector<ThreadTracker::Task> ThreadTracker::worth_a_look(Nanos now) const {
  std::vector<Task> tasks;
  for (const auto& [tid, thread] : threads_) {
    const bool is_settled = thread.state == kBlocked && thread.since < now - 10 * kLookPeriod &&
                            !thread.looks.empty() && thread.looks.back().time >= thread.since;
    if (!is_settled) tasks.push_back({thread.totals.pid, tid});
  }
  return tasks;
}

bool ThreadTracker::end(pid_t tid, Nanos time) {
  const auto ended = threads_.extract(tid);
  if (!ended) return false;
  Thread& thread = ended.mapped();
  const pid_t pid = thread.totals.pid;
  if (thread.since) {
    enter(thread, std::nullopt, time);
    share_out_unseen(thread);
    const auto life_of = [](const KeptThread& kept) { return kept.totals.life_ns; };
    if (keep_longest(ended_, kMostThreads, {thread.serial, std::move(thread.totals)}, life_of)) ++threads_dropped_;
  }
  return --threads_of_process_[pid] == 0 && threads_of_process_.erase(pid) > 0;
}

void ThreadTracker::end_others(Task survivor, Nanos time) {
  if (threads_of_process_[survivor.pid] <= 1) return;
  std::vector<pid_t> others;
  for (const auto& [tid, thread] : threads_) {
    if (thread.totals.pid == survivor.pid && tid != survivor.tid) others.push_back(tid);
  }
  for (const pid_t tid : others) end(tid, time);
}

void ThreadTracker::finish(Nanos time, ProfileResult& result) {
  while (!threads_.empty()) end(threads_.begin()->first, time);
  std::ranges::sort(ended_, {},
                    [](const KeptThread& kept) { return std::pair(-kept.totals.times.running_ns, kept.serial); });
  std::unordered_map<uint64_t, size_t> places;
  for (auto& [serial, totals] : ended_) {
    places[serial] = result.threads.size();
    result.threads.push_back(std::move(totals));
  }
  std::ranges::sort(slices_, {}, [](const KeptSlice& kept) { return kept.slice.start_ns; });
  for (const auto& [serial, slice] : slices_) {
    if (const auto place = places.find(serial); place != places.end())
      result.threads[place->second].slices.push_back(slice);
  }
  result.times = times_;
  result.threads_dropped = threads_dropped_;
  result.slice_floor_ns = slice_floor_;
}

}  // namespace rackgauge::profile
