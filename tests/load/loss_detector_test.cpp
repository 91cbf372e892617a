// The worker loop and its loss detector, on a fake clock and a link that does to each datagram what a test says.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <map>

#include "bench/conclude_step.h"
#include "bench/measured_step.h"
#include "load/worker_loop.h"
#include "result/bench/requirement.h"
#include "support/simulation.h"

namespace rackgauge {
namespace {

constexpr Nanos kTrip = 20 * kMicrosecond;

// The delays after which a datagram is answered: none if it is lost, and two if it is repeated.
using Fate = std::function<std::vector<Nanos>(uint64_t op, Nanos now)>;

class FatedLink final : public DatagramInitiator {
 public:
  FatedLink(FakeTime& time, Fate fate) : DatagramInitiator(loss_timeout_of({})), time_(time), fate_(std::move(fate)) {}

  uint32_t post(uint64_t first, uint32_t count) override {
    for (uint64_t op = first; op < first + count; ++op) {
      for (const Nanos delay : fate_(op, time_.current)) answers_.emplace(time_.current + delay, op);
    }
    return count;
  }

  Reaped reap(std::span<Completion> batch) override {
    uint32_t count = 0;
    for (; count < batch.size() && !answers_.empty() && answers_.begin()->first <= time_.current; ++count)
      batch[count] = {answers_.extract(answers_.begin()).mapped(), 1};
    return {count, count > 0 ? Progress::kMoved : Progress::kIdle};
  }

  void wait(Nanos limit) override {
    time_.sleep(answers_.empty() ? limit : std::clamp<Nanos>(answers_.begin()->first - time_.current, 0, limit));
  }

 private:
  FakeTime& time_;
  Fate fate_;
  std::multimap<Nanos, uint64_t> answers_;
};

struct FatedRun {
  WindowOutcome outcome;
  StepResult step;
};

FatedRun run_with_fate(LoadSpec load, const Fate& fate) {
  load.wait = WaitMode::kSleep;
  FakeTime time{.tick = 100};
  FatedLink link(time, fate);
  LossDetector losses(link, load, [&] { return time.current; });
  IntervalMailbox mailbox;
  Recorder recorder(&mailbox);
  const Signals signals;
  WindowOutcome outcome = run_window(LoopContext<FakeTime>{time, losses, recorder, signals, &losses}, load, 0, 1, 0,
                                     [] { return Nanos{0}; });
  // The end of the step waits for the peer.
  time.sleep(load.timeout);
  losses.add_late_answers(outcome.datagrams.value());
  Measurement measurement;
  mailbox.collect_into(measurement.series);
  const Latencies latencies = take_latencies(load, recorder, mailbox);
  measurement.workers.push_back(
      {.outcome = outcome, .latencies = latencies, .stalls = recorder.stall_meter().stalls(latencies.service, 0)});
  const StepRequest request{.size = 64, .rate = load.pacing ? std::optional(load.pacing->rate) : std::nullopt};
  StepResult step = conclude_step(request, measurement, {.timed = load.timed});
  return {outcome,
          MeasuredStep(std::move(step), std::move(measurement.workers), std::nullopt, std::nullopt).conclude()};
}

Fate drop_every(uint64_t period) {
  return [=](uint64_t op, Nanos) { return op % period == period - 1 ? std::vector<Nanos>() : std::vector{kTrip}; };
}

TEST(LossDetector, CountsEveryNthDatagramExactlyAtAnyDepth) {
  for (const uint32_t depth : {1, 7, 128}) {
    for (const bool timed : {true, false}) {
      const StepResult step = run_with_fate({.depth = depth, .ops = 5000, .timed = timed}, drop_every(50)).step;
      EXPECT_EQ(step.lost_ops, 100);
      EXPECT_EQ(step.ops, 4900);
      EXPECT_EQ(step.reordered_ops, 0);
      EXPECT_EQ(step.duplicate_ops, 0);
      EXPECT_DOUBLE_EQ(step.loss->share, 0.02);
      EXPECT_TRUE(step.has(Flag::kLossy));
    }
  }
}

TEST(LossDetector, RanksALostOperationAboveEveryCompletedOne) {
  // One operation takes longer than any loss takes to be noticed, since the whole link pauses for it.
  const StepResult step = run_with_fate({.depth = 1, .ops = 1000}, [](uint64_t op, Nanos now) {
                            constexpr Nanos kEndOfPause = 1500 * kMillisecond;
                            if (op % 50 == 49) return std::vector<Nanos>();
                            return std::vector{op >= 100 ? std::max(kEndOfPause - now, kTrip) : kTrip};
                          }).step;
  EXPECT_EQ(step.lost_ops, 20);
  EXPECT_GT(step.service().max, 1.4 * kSecond);
  EXPECT_GT(step.response().p99, step.service().max);
  EXPECT_FALSE(step.ranks_as_lost(step.response_at(*Statistic::parse("p98"))));
  EXPECT_TRUE(step.ranks_as_lost(step.response_at(*Statistic::parse("p98.1"))));
  EXPECT_NEAR(*step.response().mean, *step.service().mean, 1);
}

TEST(LossDetector, NoLimitOnALatencyIsMetByLostOperations) {
  const StepResult step = run_with_fate(paced(2000, kSecond), drop_every(50)).step;
  EXPECT_TRUE(Requirement::parse("p90<1ms").met_by(step));
  EXPECT_TRUE(Requirement::parse("p99<1h").missed_by(step));
  EXPECT_TRUE(Requirement::parse("max<1h").missed_by(step));
  EXPECT_FALSE(Requirement::parse("mean<1h").met_by(step));
  EXPECT_TRUE(Requirement::parse("loss<1.9%").missed_by(step));
  EXPECT_TRUE(Requirement::parse("loss<2.1%").met_by(step));
}

TEST(LossDetector, ALossHardlyDelaysAPacedLoadAndIsNoStall) {
  const StepResult step = run_with_fate(paced(2000, kSecond), drop_every(50)).step;
  EXPECT_EQ(step.ops + step.lost() + step.unsent_ops, 2000);
  EXPECT_NEAR(step.ops_per_s, 1960, 3);
  EXPECT_TRUE(step.kept_up());
  EXPECT_LT(step.response().p90, 2 * kTrip);
  EXPECT_EQ(step.stall_times().total, 0);
}

TEST(LossDetector, APeerThatFreezesLosesNothing) {
  for (const uint32_t depth : {1, 128}) {
    const auto frozen = [](uint64_t, Nanos now) {
      const bool is_frozen = now > 10 * kMillisecond && now < 3 * kSecond;
      return std::vector{(is_frozen ? 3 * kSecond - now : 0) + kTrip};
    };
    const StepResult step = run_with_fate(paced(1000, 4 * kSecond, depth), frozen).step;
    EXPECT_EQ(step.lost_ops, 0);
    EXPECT_EQ(step.ops, 4000);
    EXPECT_EQ(step.blackout_ns, 0);
    EXPECT_TRUE(step.had_outage());
  }
}

TEST(LossDetector, CountsLostReorderedRepeatedAndLateApart) {
  const StepResult step = run_with_fate(paced(1000, 2 * kSecond, 4), [](uint64_t op, Nanos) -> std::vector<Nanos> {
                            if (op >= 1000 || op % 100 > 3) return {kTrip};
                            if (op % 100 == 0) return {};
                            if (op % 100 == 1) return {50 * kMillisecond};
                            if (op % 100 == 2) return {kTrip, 30 * kMillisecond};
                            return {op == 3 ? 500 * kMillisecond : kTrip};
                          }).step;
  EXPECT_EQ(step.lost_ops, 11);
  EXPECT_EQ(step.late_ops, 1);
  EXPECT_EQ(step.reordered_ops, 11);
  EXPECT_EQ(step.duplicate_ops, 10);
  EXPECT_EQ(step.loss->lost, 10);
  EXPECT_NEAR(*step.service().max, 50 * kMillisecond, kMillisecond);
  // The late one is not the link's loss, and not a success either.
  EXPECT_FALSE(Requirement::parse("loss<0.52%").missed_by(step));
  EXPECT_FALSE(Requirement::parse("loss<0.52%").met_by(step));
}

TEST(LossDetector, ALinkThatAnswersNothingTimesOut) {
  for (const LoadSpec& load : {LoadSpec{.duration = 200 * kMillisecond}, LoadSpec{.ops = 4}, paced(1000, kHour, 128)})
    EXPECT_EQ(run_with_fate(load, drop_every(1)).outcome.end, WindowOutcome::End::kTimedOut);
}

Fate black_out(Nanos from, Nanos until) {
  return [=](uint64_t, Nanos now) { return now < from || now >= until ? std::vector{kTrip} : std::vector<Nanos>(); };
}

TEST(LossDetector, ALinkThatDiesBeforeTheWindowClosesHasAnOutage) {
  for (const Nanos dead_for : {100 * kMillisecond, 2500 * kMillisecond}) {
    for (const bool timed : {true, false}) {
      const LoadSpec load{.duration = kSecond + dead_for, .timed = timed};
      const StepResult step = run_with_fate(load, black_out(kSecond, kNever)).step;
      EXPECT_GT(step.lost(), 0);
      EXPECT_TRUE(step.had_outage());
    }
  }
}

TEST(LossDetector, APeerThatIsFrozenAtTheEndIsAnOutageAndNoLossOfTheLink) {
  for (const Nanos frozen_from : {800 * kMillisecond, 999 * kMillisecond}) {
    const auto frozen = [=](uint64_t, Nanos now) { return std::vector{now < frozen_from ? kTrip : 4 * kSecond - now}; };
    const StepResult step = run_with_fate(paced(10'000, kSecond, 16), frozen).step;
    EXPECT_GT(step.lost(), 0);
    EXPECT_EQ(step.late_ops, step.lost_ops);
    EXPECT_EQ(step.loss->lost, 0);
    EXPECT_EQ(step.blackout_ns, 0);
    EXPECT_TRUE(step.had_outage());
  }
}

TEST(LossDetector, ABlackoutInWhichLittleWasSentEarnsNoPass) {
  for (const uint32_t depth : {1, 8}) {
    const StepResult step =
        run_with_fate({.depth = depth, .duration = kSecond}, black_out(400 * kMillisecond, 600 * kMillisecond)).step;
    // The probe that finds the link again comes at most 100 ms late.
    EXPECT_NEAR(step.blackout_share(), 0.25, 0.05);
    EXPECT_FALSE(Requirement::parse("loss<0.1%").missed_by(step));
    EXPECT_FALSE(Requirement::parse("loss<0.1%").met_by(step));
  }
}

TEST(LossDetector, ASlowScheduleOutlivesALoss) {
  const FatedRun run = run_with_fate(paced(0.1, 60 * kSecond), drop_every(3));
  EXPECT_EQ(run.outcome.end, WindowOutcome::End::kTimeUp);
  EXPECT_EQ(run.step.lost_ops, 2);
  EXPECT_EQ(run.step.ops, 4);
}

TEST(LossDetector, SettlesEveryOperationOnceWhateverTheLinkDoes) {
  EXPECT_TRUE(rc::check([] {
    const uint64_t seed = *rc::gen::arbitrary<uint64_t>();
    const uint64_t percent_lost = *rc::gen::element(0, 1, 30, 80);
    const uint64_t ops = *rc::gen::element(50, 3000, 3000, 40'000);
    LoadSpec load{.depth = ops > 3000 ? 4096 : *rc::gen::element(1U, 5U, 300U), .ops = ops};
    if (*rc::gen::arbitrary<bool>()) load.pacing = Pacing{.rate = 1e6};
    uint64_t dropped = 0;
    const FatedRun run = run_with_fate(load, [&](uint64_t op, Nanos) -> std::vector<Nanos> {
      const uint64_t draw = mix(seed + op);
      const auto delay = static_cast<Nanos>(kTrip + (draw >> 32) % (3 * kTrip));
      if (op > 0 && draw % 100 < percent_lost) return ++dropped, std::vector<Nanos>();
      return draw % 7 == 0 ? std::vector{delay, 2 * delay} : std::vector{delay};
    });
    RC_ASSERT(run.step.ops + run.step.lost() == ops);
    RC_ASSERT(run.step.lost() - run.step.late_ops.value() == dropped);
    RC_ASSERT(run.step.latencies().response.count() == ops);
  }));
}

}  // namespace
}  // namespace rackgauge
