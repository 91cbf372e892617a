#include "load/gap_detector.h"

namespace rackgauge {
namespace {

// Long turns that come more often than this are the loop's own work.
constexpr uint64_t kTurnsApart = 16;
constexpr uint64_t kOpsApart = 4;
constexpr uint64_t kTurnsToForget = 1024;
constexpr Nanos kTurnsToReview = 64;
// An unusual turn is a gap if it is this many times as long as any since the last long one.
constexpr Nanos kStandingOut = 3;
constexpr Nanos kOverslept = kMillisecond;

uint8_t percent_of(Nanos part, Nanos whole) {
  return static_cast<uint8_t>(
      std::clamp<Nanos>((100 * std::min(part, whole) + whole / 2) / std::max<Nanos>(whole, 1), 0, 100));
}

}  // namespace

GapDetector::GapDetector(size_t capacity)
    : longest_ignored_(capacity > 0 ? kShortestLimit : kNever), is_on_(capacity > 0), spans_(capacity) {}

// A threshold that has risen above frequent interrupts would never see one again.
void GapDetector::note_work(Nanos length, uint64_t ops) {
  usual_.add_turn(length, ops);
  if (usual_.turns() < kTurnsToReview) return;
  const UsualWork usual = std::exchange(usual_, UsualWork(ops));
  Nanos& limit = thresholds_[kWorked].limit;
  if (usual.is_far_above_mean(usual.longest())) limit = std::min(limit, usual.longest() - usual.longest() / 4);
}

std::optional<Span> GapDetector::classify_long_turn(Span turn, Nanos cpu, Turn kind, uint64_t ops) {
  Threshold& threshold = thresholds_[kind];
  const Nanos off_cpu =
      std::min(turn.end - std::exchange(checked_at_, turn.end) - (cpu - std::exchange(cpu_, cpu)), turn.length());
  // The kernel's clock and ours differ a little, which adds up between two checks.
  if (off_cpu > turn.length() / 2 && turn.length() > 4 * kShortestLimit) return Span{turn.start, turn.end, true};
  const uint64_t turns = std::exchange(threshold.turns, 0);
  const bool is_rare = turns >= kTurnsApart && (kind != kWorked || ops - threshold.ops >= kOpsApart);
  threshold.ops = ops;
  const UsualWork usual = kind == kWorked ? std::exchange(usual_, UsualWork(ops)) : UsualWork(ops);
  const bool is_unusual = usual.is_unusual(turn.length(), ops);
  std::optional<Span> gap;
  if ((is_rare && turn.length() > 2 * threshold.limit) ||
      (is_unusual && turn.length() > kStandingOut * usual.longest())) {
    add_gap(turn, kind);
  } else if (off_cpu > kOverslept / 10) {
    gap = Span{turn.end - off_cpu, turn.end, true};
  }
  if (is_unusual) {
    threshold.limit = std::min(threshold.limit, kStandingOut * usual.mean());
  } else if (!is_rare) {
    threshold.limit = std::min(2 * threshold.limit, turn.length());
  }
  if (turns > kTurnsToForget) threshold.limit = std::max(threshold.limit - threshold.limit / 4, kShortestLimit);
  return gap;
}

void GapDetector::add_gap(const Span& gap, Turn kind) {
  spans_.add(gap);
  thresholds_[kind].time -= gap.length();
}

Gaps GapDetector::take() {
  if (!is_on_) return {};
  // Two unordered readings of the cycle counter can pass each other.
  return {spans_.take(), spans_.floor(), std::max<Nanos>(thresholds_[kWorked].time + thresholds_[kAwaited].time, 0),
          std::max<Nanos>(thresholds_[kIdle].time, 0), spans_.left_out()};
}

// Reading the CPU clock is a system call. Counted in the next turn, it would make that one long too, and so on. The
// call also makes the kernel notice that the time slice is used up, so threads are often descheduled in it.
void GapDetector::end_long_turn(std::optional<Span> off_cpu, Turn kind, std::optional<Nanos> queued, Nanos now) {
  Span read{last_, now, true};
  const bool was_descheduled = read.length() > kLongestCpuClockRead;
  if (queued) {
    // One reading covers both gaps.
    const Nanos length = (off_cpu ? off_cpu->length() : 0) + (was_descheduled ? read.length() : 0);
    read.queued_percent = percent_of(*queued - std::exchange(queued_, *queued), length);
  }
  if (off_cpu) add_gap({off_cpu->start, off_cpu->end, true, read.queued_percent}, kind);
  if (was_descheduled) {
    spans_.add(read);
    checked_at_ = now;
  }
  last_ = now;
}

void GapDetector::classify_sleep(Nanos now, Nanos requested, Nanos queued) {
  const Nanos slept = now - std::exchange(last_, now);
  checked_at_ += slept;
  thresholds_[kIdle].time += slept;
  const Nanos waited = queued - std::exchange(queued_, queued);
  const Nanos late = std::min(std::max(waited, slept - requested), slept);
  if (late <= kShortestLimit) return;
  // A thread that overslept by far was stopped at some unknown point of the sleep, so all of the sleep counts.
  const Nanos length = slept - requested > kOverslept ? slept : late;
  add_gap({now - length, now, true, percent_of(waited, length)}, kIdle);
}

}  // namespace rackgauge
