#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "transport/rdma/in_flight.h"

namespace rackgauge::rdma {
namespace {

RC_GTEST_PROP(Window, NeverLetsAnOperationPassOneThatIsAWholeDepthOlder, ()) {
  const uint32_t depth = *rc::gen::inRange(1U, 40U);
  Window window(QueueLayout({.op = Op::kWrite, .max_size = 1, .depth = depth}, Role::kInitiator));
  std::set<uint64_t> in_flight;
  for (uint64_t next = 0; next < 300;) {
    for (uint32_t room = window.room_from(next); room > 0; --room) in_flight.insert(next++);
    RC_ASSERT(next == *in_flight.begin() + depth);
    window.retire(in_flight.extract(*rc::gen::elementOf(in_flight)).value(), 1);
  }
}

TEST(Window, KnowsAnOperationFromTheLowBitsOfItsNumber) {
  Window window(QueueLayout({.op = Op::kWrite, .max_size = 1, .depth = 8}, Role::kInitiator));
  constexpr uint64_t kOldest = (1ULL << 32) - 2;
  window.retire(0, kOldest);
  const WrId wr_id = WrId::unpack(WrId{WrId::Purpose::kWritten, 16383, 65536, kOldest + 5}.pack());
  EXPECT_EQ(window.first_sequence(wr_id), kOldest + 5);
  EXPECT_EQ(std::tuple(wr_id.purpose, wr_id.qp, wr_id.count), std::tuple(WrId::Purpose::kWritten, 16383U, 65536U));
}

TEST(Chain, SignalsEachRunAndTheLastRequest) {
  Chain chain{{WrId::Purpose::kOperation, 0, 0, 10}, 0, 7, 3};
  std::vector<std::pair<uint64_t, uint32_t>> runs;
  while (chain.left > 0) {
    const Chain::Request request = chain.next();
    if (request.signalled) runs.emplace_back(WrId::unpack(request.id).first, WrId::unpack(request.id).count);
  }
  EXPECT_EQ(runs, (decltype(runs){{10, 3}, {13, 3}, {16, 1}}));
}

}  // namespace
}  // namespace rackgauge::rdma
