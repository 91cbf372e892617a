// The real endpoints and worker loop, on a fake clock and an adapter whose queues have different rates.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <deque>
#include <map>
#include <numeric>

#include "load/worker_loop.h"
#include "support/fake_time.h"
#include "support/simulation.h"
#include "transport/rdma/endpoints.h"

namespace rackgauge::rdma {
namespace {

// Each QP serves its requests in order at its own rate. It moves no data, and answers as the peer's worker would.
class CappedAdapter final : public Adapter {
 public:
  CappedAdapter(const LinkSpec& spec, const std::vector<int>& rates, FakeTime& time)
      : layout_(spec, Role::kInitiator), arena_(layout_, spec), time_(time) {
    for (const int rate : rates) qps_.push_back({.service = kSecond / rate});
  }

  const QueueLayout& layout() const override { return layout_; }
  const Arena& arena() const override { return arena_; }

  void post(const Message& message, const Chain& whole) override {
    Qp& qp = qps_[whole.wr_id.qp];
    for (Chain chain = whole; chain.left > 0;) {
      const Chain::Request request = chain.next();
      qp.busy_until = std::max(qp.busy_until, time_.current) + qp.service;
      if (request.signalled) completions_.emplace(qp.busy_until, WorkCompletion{request.id, 0});
      if (layout_.answer == Answer::kCompletion) continue;
      completions_.emplace(qp.busy_until,
                           WorkCompletion{qp.receives.at(0), layout_.answer == Answer::kEcho ? message.length : 1});
      qp.receives.pop_front();
    }
    EXPECT_LE(qp.busy_until - time_.current, layout_.send_depth * qp.service) << "a send queue overflows";
  }

  void post_receives(uint32_t qp, std::span<const Receive> chain) override {
    for (const Receive& receive : chain) qps_[qp].receives.push_back(receive.id);
  }

  uint32_t poll(std::span<WorkCompletion, kPollBatch> batch) override {
    uint32_t count = 0;
    while (count < batch.size() && !completions_.empty() && completions_.begin()->first <= time_.current)
      batch[count++] = completions_.extract(completions_.begin()).mapped();
    if (count == 0 && !completions_.empty()) time_.current = completions_.begin()->first;
    return count;
  }

  void wait(Nanos /*limit*/) override {}

 private:
  struct Qp {
    Nanos service;
    Nanos busy_until = 0;
    std::deque<uint64_t> receives;
  };

  QueueLayout layout_;
  Arena arena_;
  FakeTime& time_;
  std::vector<Qp> qps_;
  std::multimap<Nanos, WorkCompletion> completions_;
};

struct Carried {
  double ops_per_s;  // While the window was open.
  Distribution response;
};

struct Case {
  Op op;
  bool acknowledged = false;
  uint32_t signal_every = 1;  // Above 1, operations are not timed.
};

constexpr auto kCases = std::to_array<Case>({{Op::kWrite},
                                             {Op::kRead},
                                             {Op::kFetchAndAdd},
                                             {Op::kSend},
                                             {Op::kSend, true},
                                             {Op::kEcho},
                                             {Op::kWrite, false, 16},
                                             {Op::kSend, false, 16},
                                             {Op::kEcho, false, 16}});
constexpr uint32_t kQpDepth = 32;

Carried carry(const Case& run, const std::vector<int>& rates, Nanos duration) {
  LinkSpec spec{.op = run.op, .max_size = 8, .depth = static_cast<uint32_t>(kQpDepth * rates.size())};
  spec.options.set("queues", std::to_string(rates.size()));
  if (run.acknowledged) spec.options.set("acknowledge", "1");
  FakeTime time;
  Queues queues(std::make_unique<CappedAdapter>(spec, rates, time), kNever);
  const StepParams step{.size = 8, .signal_every = run.signal_every};
  const auto link = queues.layout().answer == Answer::kCompletion ? make_one_way_initiator(queues, step)
                                                                  : make_answered_initiator(queues, step);
  IntervalMailbox mailbox;
  Recorder recorder(&mailbox);
  const Signals signals;
  const WindowOutcome outcome = run_window(LoopContext<FakeTime>{time, *link, recorder, signals},
                                           {.depth = spec.depth, .duration = duration, .timed = run.signal_every == 1},
                                           0, 1, 0, [] { return Nanos{0}; });
  EXPECT_EQ(outcome.end, WindowOutcome::End::kTimeUp);
  IntervalSeries series;
  mailbox.collect_into(series);
  return {static_cast<double>(outcome.ops - spec.depth) / to_seconds(duration), mailbox.take_total()};
}

TEST(UnequalQueues, CarryTheSumOfTheirRates) {
  for (const Case& run : kCases) {
    EXPECT_NEAR(carry(run, {2'000, 20'000, 20'000, 20'000}, 200 * kMillisecond).ops_per_s, 62'000, 620)
        << "case " << &run - kCases.data();
  }
}

TEST(UnequalQueues, EachOperationIsTimedOnItsOwnQueue) {
  for (const Op op : {Op::kWrite, Op::kEcho}) {
    // A full queue of 32 takes 16 ms at 2,000 a second, which is 3.2% of the operations, and 1.6 ms at 20,000.
    const Distribution response = carry({op}, {2'000, 20'000, 20'000, 20'000}, 200 * kMillisecond).response;
    EXPECT_NEAR(percentile(response, 96), 1.6e6, 2e4);
    EXPECT_NEAR(percentile(response, 98), 16e6, 2e5);
    EXPECT_NEAR(response.max(), 16e6, 2e5);
  }
}

RC_GTEST_PROP(UnequalQueues, AnyRatesAddUp, ()) {
  const auto rates =
      *rc::gen::container<std::vector<int>>(*rc::gen::inRange(1, 7), rc::gen::element(10, 500, 4'000, 10'000));
  const Case run = kCases[*rc::gen::inRange<size_t>(0, kCases.size())];
  constexpr Nanos kDuration = 50 * kMillisecond;
  // Each queue can be a whole signalled run short of full when the window closes.
  const double slack = static_cast<double>((run.signal_every + 1) * rates.size()) / to_seconds(kDuration);
  RC_ASSERT(std::abs(carry(run, rates, kDuration).ops_per_s - std::reduce(rates.begin(), rates.end())) <= slack);
}

}  // namespace
}  // namespace rackgauge::rdma
