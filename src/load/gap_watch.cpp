#include "load/gap_watch.h"

namespace rackgauge {
namespace {

constexpr Nanos kShortestLimit = 1500;
// Long turns that come more often than this are the loop's own work.
constexpr uint64_t kTurnsApart = 16;
constexpr uint64_t kOpsApart = 4;
constexpr uint64_t kTurnsToForget = 1024;
constexpr Nanos kLongestAsking = 50 * kMicrosecond;
constexpr Nanos kOverslept = kMillisecond;

}  // namespace

GapWatch::GapWatch(size_t capacity) : paces_{}, is_on_(capacity > 0), spans_(capacity) {
  paces_.fill({is_on_ ? kShortestLimit : kNever});
}

void GapWatch::judge(Span turn, Nanos cpu, Turn kind, uint64_t ops) {
  Pace& pace = paces_[kind];
  const Nanos away =
      std::min(turn.end - std::exchange(checked_at_, turn.end) - (cpu - std::exchange(cpu_, cpu)), turn.length());
  // The kernel's clock and ours differ a little, which adds up between two checks.
  if (away > turn.length() / 2 && turn.length() > 4 * kShortestLimit) return spans_.add({turn.start, turn.end, true});
  const uint64_t turns = std::exchange(pace.turns, 0);
  const bool is_rare = turns >= kTurnsApart && (kind == kIdle || ops - pace.ops >= kOpsApart);
  pace.ops = ops;
  if (is_rare && turn.length() > 2 * pace.limit) {
    spans_.add(turn);
  } else if (away > kOverslept / 10) {
    spans_.add({turn.end - away, turn.end, true});
  }
  if (!is_rare) pace.limit = std::min(2 * pace.limit, turn.length());
  if (turns > kTurnsToForget) pace.limit = std::max(pace.limit - pace.limit / 4, kShortestLimit);
}

// Asking for its CPU time makes the kernel notice that a thread's slice is used up, so that is where it often ends.
void GapWatch::asked_until(Nanos now) {
  if (now - last_ > kLongestAsking) {
    spans_.add({last_, now, true});
    checked_at_ = now;
  }
  last_ = now;
}

void GapWatch::judge_sleep(Nanos now, Nanos asked, Nanos queued) {
  const Nanos slept = now - std::exchange(last_, now);
  checked_at_ += slept;
  const Nanos late = std::min(std::max(queued - std::exchange(queued_, queued), slept - asked), slept);
  // A thread that was stopped in its sleep cannot tell since when.
  if (late > kShortestLimit) spans_.add({now - (slept - asked > kOverslept ? slept : late), now, true});
}

}  // namespace rackgauge
