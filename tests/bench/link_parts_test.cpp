#include "bench/explain/link_parts.h"

#include <gtest/gtest.h>

namespace rackgauge {
namespace {

// A worker whose 1,000 operations, 1 ms apart, all have timestamps. `change` may slow some down.
Tail tail_of_transits(const std::function<void(size_t, Transit&)>& change, std::vector<BlamedSpan> gaps = {},
                      std::vector<SampledOp> others = {}) {
  WorkerMeasurement worker{.sample = {.ops = std::move(others)}};
  Histogram service;
  for (size_t index = 0; index < 1000; ++index) {
    Transit& op =
        worker.transits.emplace_back(Transit{static_cast<Nanos>(index) * kMillisecond, 1000, 2000, 500, 1000, 500});
    change(index, op);
    service.record(op.stack + op.wire + op.peer_wait + op.peer_stack + op.wait);
  }
  LinkPartsFinder finder;
  finder.add_worker(worker, StallTimeline(std::move(gaps)));
  Tail tail{.shares = {.link = 0.8}};
  finder.conclude(service.take(), tail);
  return tail;
}

void slow_every_50th(size_t index, Transit& op) {
  if (index % 50 != 0) return;
  op.stack += 10'000;
  op.peer_stack += 20'000;
  op.wire += 60'000;
  op.wait += 10'000;
}

TEST(LinkParts, DivideTheLinksShareByWhatEachAddedToTheSlowOperations) {
  const LinkParts parts = tail_of_transits(slow_every_50th).link_parts.value();
  EXPECT_NEAR(parts.sender_stack, 0.8 * 0.3, 1e-9);
  EXPECT_NEAR(parts.wire, 0.8 * 0.6, 1e-9);
  EXPECT_NEAR(parts.receiver_wait, 0.8 * 0.1, 1e-9);
  EXPECT_EQ(parts.timestamped_ops, 20);
}

TEST(LinkParts, LeaveOutAWaitThatAGapOfTheServerExplains) {
  const auto also_descheduled = [](size_t index, Transit& op) {
    slow_every_50th(index, op);
    if (index == 1) op.peer_wait += 900'000;
  };
  const Span gap{kMillisecond + 2000, kMillisecond + 902'000};
  EXPECT_NEAR(tail_of_transits(also_descheduled, {{Cause::kServer, 0, gap}}).link_parts.value().receiver_wait, 0.08,
              1e-9);
}

TEST(LinkParts, AreUnknownIfAnOperationWithoutTimestampsTookMostOfTheTime) {
  const Tail tail = tail_of_transits(slow_every_50th, {}, {{.posted = 0, .done = 200 * kMillisecond, .weight = 1}});
  EXPECT_FALSE(tail.link_parts);
  EXPECT_EQ(tail.reasons.at(0).first, "link_parts");
}

TEST(LinkParts, TheWireIsWhatTheOtherEndDidNotTake) {
  const std::vector<OpStamps> ours = {{0, 5, 10, 100, 20}, {7, 6, 11, 200, 21}};
  const std::vector<OpStamps> theirs = {{.op = 7, .stack = 30, .wait = 50}, {.op = 14}};
  const std::vector<Transit> transits = join_stamps(ours, theirs);
  ASSERT_EQ(transits.size(), 1);
  EXPECT_EQ(transits.front().wire, 200 - 30 - 50);
}

}  // namespace
}  // namespace rackgauge
