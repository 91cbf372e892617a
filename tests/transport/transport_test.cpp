// What the engine relies on, for each transport that moves data.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "support/link_pair.h"

namespace rackgauge {
namespace {

class TransportTest : public testing::TestWithParam<const char*> {};

TEST_P(TransportTest, CarriesAnyOperationAtAnySizesOverOneConnection) {
  EXPECT_TRUE(rc::check([] {
    const Op op = kOps[*rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, kOps.size()))].value;
    const auto any_size = rc::gen::oneOf(rc::gen::inRange<uint64_t>(1, 130), rc::gen::inRange<uint64_t>(2040, 2060),
                                         rc::gen::inRange<uint64_t>(1, 1'500'000));
    const std::array sizes = {is_atomic(op) ? kAtomicSize : *any_size, is_atomic(op) ? kAtomicSize : *any_size};
    LinkPair pair(GetParam(), {.op = op,
                               .max_size = std::ranges::max(sizes),
                               .depth = *rc::gen::element(1U, 2U, 7U, 128U, 4096U),
                               .verify = true});
    for (const uint64_t size : sizes) {
      const uint64_t ops = std::clamp<uint64_t>(2'000'000 / size, 3, 5000);
      pair.begin_step({.size = size});
      RC_ASSERT(pair.carry(ops) == ops);
      if (pair.responder) RC_ASSERT(pair.responder->served() == ops);
    }
  }));
}

TEST_P(TransportTest, ASendCompletesOnlyOnceThePeerHasTakenIt) {
  for (const uint32_t depth : {1, 8}) {
    LinkPair pair(GetParam(), {.op = Op::kSend, .max_size = 64, .depth = depth});
    pair.begin_step({.size = 64});
    ASSERT_EQ(pair.initiator->post(0, depth), depth);
    for (int poll = 0; poll < 100; ++poll) ASSERT_EQ(pair.reap(), 0);
    while (pair.responder->serve() == Progress::kMoved) {
    }
    EXPECT_EQ(pair.reap(), depth);
  }
}

TEST_P(TransportTest, AWaitEndsAtItsLimitOrWhenThereIsWork) {
  LinkPair pair(GetParam(), {.max_size = 64, .may_sleep = true});
  pair.begin_step({.size = 64});
  const Nanos start = monotonic_ns();
  pair.responder->wait(10 * kMillisecond);
  EXPECT_GE(monotonic_ns() - start, 10 * kMillisecond);
  pair.initiator->post(0, 1);
  pair.responder->wait(20 * kSecond);
  EXPECT_LT(monotonic_ns() - start, 2 * kSecond);
}

INSTANTIATE_TEST_SUITE_P(Software, TransportTest, testing::Values("shm", "tcp"));

}  // namespace
}  // namespace rackgauge
