#include "load/gap_detector.h"

namespace rackgauge {
namespace {

constexpr Nanos kShortestLimit = 1500;
// Long turns that come more often than this are the loop's own work.
constexpr uint64_t kTurnsApart = 16;
constexpr uint64_t kOpsApart = 4;
constexpr uint64_t kTurnsToForget = 1024;
constexpr Nanos kLongestCpuClockRead = 50 * kMicrosecond;
constexpr Nanos kOverslept = kMillisecond;

}  // namespace

GapDetector::GapDetector(size_t capacity) : thresholds_{}, is_on_(capacity > 0), spans_(capacity) {
  thresholds_.fill({is_on_ ? kShortestLimit : kNever});
}

void GapDetector::classify_long_turn(Span turn, Nanos cpu, Turn kind, uint64_t ops) {
  Threshold& threshold = thresholds_[kind];
  const Nanos off_cpu =
      std::min(turn.end - std::exchange(checked_at_, turn.end) - (cpu - std::exchange(cpu_, cpu)), turn.length());
  // The kernel's clock and ours differ a little, which adds up between two checks.
  if (off_cpu > turn.length() / 2 && turn.length() > 4 * kShortestLimit)
    return add_gap({turn.start, turn.end, true}, kind);
  const uint64_t turns = std::exchange(threshold.turns, 0);
  const bool is_rare = turns >= kTurnsApart && (kind == kIdle || ops - threshold.ops >= kOpsApart);
  threshold.ops = ops;
  if (is_rare && turn.length() > 2 * threshold.limit) {
    add_gap(turn, kind);
  } else if (off_cpu > kOverslept / 10) {
    add_gap({turn.end - off_cpu, turn.end, true}, kind);
  }
  if (!is_rare) threshold.limit = std::min(2 * threshold.limit, turn.length());
  if (turns > kTurnsToForget) threshold.limit = std::max(threshold.limit - threshold.limit / 4, kShortestLimit);
}

void GapDetector::add_gap(const Span& gap, Turn kind) {
  spans_.add(gap);
  thresholds_[kind].time -= gap.length();
}

Gaps GapDetector::take() {
  if (!is_on_) return {};
  // Two unordered readings of the cycle counter can pass each other.
  return {spans_.take(), spans_.floor(), std::max<Nanos>(thresholds_[kWorked].time, 0),
          std::max<Nanos>(thresholds_[kIdle].time, 0)};
}

// Reading a thread's CPU time makes the kernel notice that its time slice is used up, so threads are often descheduled
// in that very call.
void GapDetector::skip_cpu_clock_read(Nanos now) {
  if (now - last_ > kLongestCpuClockRead) {
    spans_.add({last_, now, true});
    checked_at_ = now;
  }
  last_ = now;
}

void GapDetector::classify_sleep(Nanos now, Nanos requested, Nanos queued) {
  const Nanos slept = now - std::exchange(last_, now);
  checked_at_ += slept;
  thresholds_[kIdle].time += slept;
  const Nanos late = std::min(std::max(queued - std::exchange(queued_, queued), slept - requested), slept);
  // A thread that overslept by far was stopped at some unknown point of the sleep, so all of the sleep counts.
  if (late > kShortestLimit) add_gap({now - (slept - requested > kOverslept ? slept : late), now, true}, kIdle);
}

}  // namespace rackgauge
