#include "transport/rdma/window.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

namespace rackgauge::rdma {
namespace {

RC_GTEST_PROP(Window, NeverLetsAnOperationPassOneThatIsAWholeDepthOlder, ()) {
  const uint32_t depth = *rc::gen::inRange(1U, 40U);
  Window window(Shape({.op = Op::kWrite, .max_size = 1, .depth = depth}, Role::kInitiator));
  std::set<uint64_t> in_flight;
  for (uint64_t next = 0; next < 300;) {
    for (uint32_t room = window.room_from(next); room > 0; --room) in_flight.insert(next++);
    RC_ASSERT(next == *in_flight.begin() + depth);
    window.retire(in_flight.extract(*rc::gen::elementOf(in_flight)).value(), 1);
  }
}

TEST(Window, KnowsAnOperationFromTheLowBitsOfItsNumber) {
  Window window(Shape({.op = Op::kWrite, .max_size = 1, .depth = 8}, Role::kInitiator));
  constexpr uint64_t kOldest = (1ULL << 32) - 2;
  window.retire(0, kOldest);
  const Ticket ticket = Ticket::of(Ticket{Ticket::Kind::kWritten, 16383, 65536, kOldest + 5}.id());
  EXPECT_EQ(window.turn_of(ticket), kOldest + 5);
  EXPECT_EQ(std::tuple(ticket.kind, ticket.lane, ticket.count), std::tuple(Ticket::Kind::kWritten, 16383U, 65536U));
}

TEST(Chain, SignalsEachRunAndTheLastRequest) {
  Chain chain{{Ticket::Kind::kOperation, 0, 0, 10}, 0, 7, 3};
  std::vector<std::pair<uint64_t, uint32_t>> runs;
  while (chain.left > 0) {
    const Chain::Request request = chain.next();
    if (request.signalled) runs.emplace_back(Ticket::of(request.id).first, Ticket::of(request.id).count);
  }
  EXPECT_EQ(runs, (decltype(runs){{10, 3}, {13, 3}, {16, 1}}));
}

}  // namespace
}  // namespace rackgauge::rdma
