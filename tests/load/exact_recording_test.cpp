// The loop works out due times and records operations in bulk. The result must equal doing both one at a time.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>
#include <random>

#include "load/worker_loop.h"
#include "support/distributions.h"
#include "support/fake_time.h"
#include "support/generators.h"

namespace rackgauge {
namespace {

// Takes any part of a post, completes it in pieces after random delays, and notes the times of each operation.
class ErraticLink final : public Initiator {
 public:
  struct Times {
    Nanos posted = 0;
    Nanos done = 0;
  };

  ErraticLink(FakeTime& time, uint64_t first_op, Nanos longest_delay, bool keeps_order, uint64_t seed)
      : time_(time), first_op_(first_op), longest_delay_(longest_delay), keeps_order_(keeps_order), random_(seed) {}

  uint32_t post(uint64_t first, uint32_t count) override {
    const uint32_t taken = random_() % 4 == 0 ? random_() % (count + 1) : count;
    times_.resize(times_.size() + taken, {.posted = time_.current});
    for (uint32_t placed = 0; placed < taken;) {
      const uint32_t some = random_() % 2 == 0 ? taken - placed : 1 + random_() % (taken - placed);
      Nanos done = time_.current + static_cast<Nanos>(random_() % (longest_delay_ + 1));
      if (keeps_order_ && !pending_.empty()) done = std::max(done, pending_.rbegin()->first);
      pending_.emplace(done, Completion{first + placed, some});
      placed += some;
    }
    return taken;
  }

  Reaped reap(std::span<Completion> batch) override {
    uint32_t size = 0;
    while (size < batch.size() && !pending_.empty() && pending_.begin()->first <= time_.current) {
      const Completion piece = pending_.extract(pending_.begin()).mapped();
      // The loop reads the clock next, which takes a tick.
      for (uint32_t each = 0; each < piece.count; ++each)
        times_[piece.first + each - first_op_].done = time_.current + time_.tick;
      if (size > 0 && batch[size - 1].first + batch[size - 1].count == piece.first) {
        batch[size - 1].count += piece.count;
      } else {
        batch[size++] = piece;
      }
    }
    return {size, size > 0 ? Progress::kMoved : Progress::kIdle};
  }

  void wait(Nanos /*limit*/) override {}
  const std::vector<Times>& times() const { return times_; }

 private:
  FakeTime& time_;
  uint64_t first_op_;
  Nanos longest_delay_;
  bool keeps_order_;
  std::mt19937_64 random_;
  std::multimap<Nanos, Completion> pending_;
  std::vector<Times> times_;
};

void check_against_one_at_a_time(const Arrival& arrival) {
  constexpr Nanos kStart = 77 * kMicrosecond;
  // From far fewer than one operation in each tick of the clock to hundreds, and waits from nanoseconds to seconds.
  FakeTime time{.tick = Nanos{1} << any_from(4, 24)};
  const double gap = std::ldexp(time.tick * any_from(100, 200) / 100.0, static_cast<int>(any_from(0, 10)) - 7);
  LoadSpec load{.pacing = Pacing{.rate = kSecond / gap, .arrival = arrival, .seed = any_from(0, 1000)},
                .depth = static_cast<uint32_t>(any_from(1, size_t{1} << any_from(0, 9))),
                .timeout = kDay};
  if (*rc::gen::arbitrary<bool>()) {
    load.ops = any_from(1, 3000);
  } else {
    load.duration = static_cast<Nanos>(3000 * gap);
  }
  const uint64_t first_op = any_from(0, 5000);
  ErraticLink link(time, first_op, time.tick << any_from(0, 5), *rc::gen::arbitrary<bool>(), any_from(0, 1000));
  Recorder recorder(nullptr);
  const Signals signals;
  const WindowOutcome outcome =
      run_window(LoopContext<FakeTime>{time, link, recorder, signals}, load, 1, 3, first_op, [] { return kStart; });

  Histogram response;
  Histogram service;
  Histogram lag;
  Schedule schedule(*load.pacing, 1, 3);
  for (const auto& [posted, done] : link.times()) {
    const Nanos due = kStart + schedule.next();
    RC_ASSERT(posted >= due);
    response.record(done - due);
    service.record(done - posted);
    lag.record(posted - due);
    schedule.advance();
  }
  uint64_t unsent = 0;
  for (; load.duration != kNever && schedule.next() < load.duration; schedule.advance(), ++unsent)
    response.record(std::max<uint64_t>(time.current - kStart - schedule.next(), service.least()));
  RC_ASSERT(outcome.ops == link.times().size());
  RC_ASSERT(outcome.unsent == unsent);
  RC_ASSERT(are_identical(recorder.response().take(), response.take()));
  RC_ASSERT(are_identical(recorder.service().take(), service.take()));
  RC_ASSERT(are_identical(recorder.lag().take(), lag.take()));
}

RC_GTEST_PROP(ExactRecording, OfConstantArrivals, ()) { check_against_one_at_a_time({}); }

RC_GTEST_PROP(ExactRecording, OfBursts, ()) {
  check_against_one_at_a_time({.kind = Arrival::Kind::kBurst, .burst = any_from(2, 300)});
}

RC_GTEST_PROP(ExactRecording, OfPoissonArrivals, ()) { check_against_one_at_a_time({.kind = Arrival::Kind::kPoisson}); }

RC_GTEST_PROP(DueTimes, CountsAllThatAreDueAndNoMore, ()) {
  const Pacing pacing{.rate = 1e8, .arrival = Arrival::parse(*rc::gen::element("constant", "poisson", "burst:5"))};
  const uint64_t first = any_from(0, 1000);
  const uint64_t limit = first + any_from(0, 256);
  DueTimes due(Schedule(pacing, 0, 1), first, 256);
  due.extend_to(limit);
  for (Nanos now = -1; now < 3000; now += 7) {
    uint64_t end = first;
    while (end < limit && due.of(end) <= now) ++end;
    RC_ASSERT(due.count_due(first, limit, now) == end - first);
  }
}

}  // namespace
}  // namespace rackgauge
