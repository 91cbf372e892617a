// Notices when a worker's loop did not run. docs/explaining.md has the rules.
#pragma once

#include <array>
#include <utility>

#include "load/longest_spans.h"

namespace rackgauge {

struct Gaps {
  std::vector<Span> spans;  // In order, and apart.
  Nanos floor = 0;          // Some that were no longer than this were left out.
};

class GapWatch {
 public:
  // What the loop did between two looks at the clock.
  enum Turn { kIdle, kWorked };

  // For each of that many workers. With none, it watches nothing.
  static size_t capacity_for(size_t workers) {
    return workers == 0 ? 0 : std::clamp<size_t>(65'536 / workers, 1024, 8192);
  }
  explicit GapWatch(size_t capacity);

  template <typename Time>
  void begin(Time& time, bool may_sleep) {
    if (!is_on_) return;
    last_ = checked_at_ = time.now();
    cpu_ = time.cpu_time();
    if (may_sleep) queued_ = time.queued_time();
  }

  // For the time before a start that has been agreed on.
  void skip_to(Nanos start) { last_ = std::max(last_, start); }

  // `ops_so_far` is called only after a long turn.
  template <typename Time, typename Count>
  void beat(Time& time, Nanos now, Turn turn, Count ops_so_far) {
    Pace& pace = paces_[turn];
    ++pace.turns;
    const Nanos before = std::exchange(last_, now);
    if (now - before > pace.limit) [[unlikely]] {
      judge({before, now}, time.cpu_time(), turn, ops_so_far());
      // Else asking could make the next turn long too, and so on for good.
      asked_until(time.now_unordered());
    }
  }

  // After a sleep that was to last `asked` at most.
  template <typename Time>
  void woke(Time& time, Nanos asked) {
    if (!is_on_) return;
    const Nanos queued = time.queued_time();
    judge_sleep(time.now_unordered(), asked, queued);
  }

  Gaps take() { return {spans_.take(), spans_.floor()}; }

 private:
  struct Pace {
    Nanos limit;
    // Since the last long turn, and at it.
    uint64_t turns = 0;
    uint64_t ops = 0;
  };

  [[gnu::cold]] void judge(Span turn, Nanos cpu, Turn kind, uint64_t ops);
  void asked_until(Nanos now);
  void judge_sleep(Nanos now, Nanos asked, Nanos queued);

  Nanos last_ = 0;
  std::array<Pace, 2> paces_;
  bool is_on_;
  Nanos checked_at_ = 0;
  Nanos cpu_ = 0;
  Nanos queued_ = 0;
  LongestSpans spans_;
};

}  // namespace rackgauge
