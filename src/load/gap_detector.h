// Gap detection: finds the spans in which a worker's loop did not run. docs/reference/explaining.md has the rules for
// users.
//
// A turn is the time between two of the loop's clock readings. Each kind of turn has its own
// threshold, and a turn is in one of three states:
//   short        Within its threshold. It costs a subtraction and a comparison.
//   descheduled  Long, and the thread's CPU clock stood still for most of it. It is a gap, off the CPU.
//   long on CPU  Something interrupted the thread, and it is a gap, if such turns are rare and this one is over twice
//                the threshold, or if it stands out from the usual work. Other frequent ones are the loop's own work,
//                and the threshold doubles.
// The threshold falls again after many short turns in a row, and if it hides turns that are far above the mean.
//
// Invariants: `last_` never goes back, so gaps are in order and never overlap. `cpu_` is the thread's CPU time at
// `checked_at_`, and a sleep moves `checked_at_` on by its length, so sleeping is never taken for being descheduled.
// Only a long turn or a sleep makes a system call, and nothing allocates.
#pragma once

#include <array>

#include "load/longest_spans.h"
#include "load/usual_work.h"

namespace rackgauge {

struct Gaps {
  std::vector<Span> spans;  // In order, and apart.
  Nanos floor = 0;          // Gaps up to this long may have been left out, for want of room.
  // The time outside the gaps: in turns that moved data, and in those that only polled or slept.
  Nanos worked = 0;
  Nanos waited = 0;
  SpanTotals left_out;
  RACKGAUGE_FIELDS(keyed("gaps", spans), keyed("floor_ns", floor), keyed("worked_ns", worked),
                   keyed("waited_ns", waited), not_stored(left_out))
};

class GapDetector {
 public:
  // What the loop did between two looks at the clock. A turn that `kAwaited` only polled, but for an answer that comes
  // so soon that the worker had no time to spare.
  enum Turn { kIdle, kWorked, kAwaited };

  // How many gaps each of that many workers may keep. A capacity of 0 turns detection off.
  static size_t capacity_for(size_t workers) {
    return workers == 0 ? 0 : std::clamp<size_t>(65'536 / workers, 1024, 8192);
  }
  explicit GapDetector(size_t capacity);

  template <typename Time>
  void begin(Time& time) {
    if (!is_on_) return;
    queued_ = time.queued_time();
    last_ = checked_at_ = time.now();
    cpu_ = time.cpu_time();
  }

  // Waiting for the workers' common start is no gap.
  void skip_to(Nanos start) { last_ = std::max(last_, start); }

  // Ends a turn at `now`. `ops_so_far` is not called after the quickest ones.
  template <typename Time, typename Count>
  void end_turn(Time& time, Nanos now, Turn turn, Count ops_so_far) {
    Threshold& threshold = thresholds_[turn];
    ++threshold.turns;
    const Nanos before = std::exchange(last_, now);
    threshold.time += now - before;
    if (now - before <= longest_ignored_) [[likely]]
      return;
    if (now - before > threshold.limit) return examine_long_turn(time, {before, now}, turn, ops_so_far);
    if (turn == kWorked) note_work(now - before, ops_so_far());
  }

  // Ends a sleep that was to last `requested` at most. Waking late, or waiting for a CPU afterwards, is a gap.
  template <typename Time>
  void woke(Time& time, Nanos requested) {
    if (!is_on_) return;
    const Nanos queued = time.queued_time();
    classify_sleep(time.now_unordered(), requested, queued);
  }

  Gaps take();

 private:
  static constexpr Nanos kShortestLimit = 1500;

  struct Threshold {
    Nanos limit = kShortestLimit;
    uint64_t turns = 0;  // Since the last long one.
    uint64_t ops = 0;    // Completed by the end of the last long one.
    Nanos time = 0;      // In all turns of this kind, less their gaps.
  };

  static constexpr Nanos kLongestCpuClockRead = 50 * kMicrosecond;
  // Reading the time spent on the run queue takes a microsecond or two, too much for each turn of workers that yield.
  static constexpr Nanos kShortestWaitToRead = 20 * kMicrosecond;

  template <typename Time, typename Count>
  [[gnu::cold, gnu::noinline]] void examine_long_turn(Time& time, Span span, Turn turn, Count ops_so_far) {
    const std::optional<Span> off_cpu = classify_long_turn(span, time.cpu_time(), turn, ops_so_far());
    std::optional<Nanos> queued;
    if (off_cpu && off_cpu->length() >= kShortestWaitToRead) queued = time.queued_time();
    Nanos after = time.now_unordered();
    if (after - span.end > kLongestCpuClockRead) {
      queued = time.queued_time();
      after = time.now_unordered();
    }
    end_long_turn(off_cpu, turn, queued, after);
  }

  void note_work(Nanos length, uint64_t ops);
  // Returns the gap off the CPU, if there is one, for end_long_turn() to add.
  [[gnu::cold]] std::optional<Span> classify_long_turn(Span turn, Nanos cpu, Turn kind, uint64_t ops);
  [[gnu::cold]] void end_long_turn(std::optional<Span> off_cpu, Turn kind, std::optional<Nanos> queued, Nanos now);
  void add_gap(const Span& gap, Turn kind);
  void classify_sleep(Nanos now, Nanos requested, Nanos queued);

  Nanos last_ = 0;
  Nanos longest_ignored_;
  std::array<Threshold, 3> thresholds_;
  bool is_on_;
  Nanos checked_at_ = 0;
  Nanos cpu_ = 0;
  Nanos queued_ = 0;
  UsualWork usual_;
  LongestSpans spans_;
};

}  // namespace rackgauge
