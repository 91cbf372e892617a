#include "bench/placement.h"

#include "support/errors.h"

namespace rackgauge {
namespace {

// Four cores; CPUs n and n + 4 are the hardware threads of core n.
class PlacementTest : public testing::Test {
 protected:
  CpuRequest any(unsigned workers) const { return {.workers = workers, .cpus = all}; }

  const CpuList all = {0, 4, 1, 5, 2, 6, 3, 7};
  CpuLedger ledger{[](unsigned cpu) { return cpu % 4; }};
};

TEST_F(PlacementTest, AFreeCoreComesBeforeASecondHardwareThread) {
  const CpuLedger::Lease lease(ledger, any(2), any(2));
  EXPECT_THAT(lease.placement().client, ElementsAre(0, 2));
  EXPECT_THAT(lease.placement().server, ElementsAre(1, 3));
  EXPECT_FALSE(lease.oversubscribed());
}

TEST_F(PlacementTest, TheServerAvoidsCpusThatTheClientInsistsOn) {
  const CpuLedger::Lease lease(ledger, {.workers = 2, .cpus = {1, 0}, .exact = true}, any(2));
  EXPECT_THAT(lease.placement().client, ElementsAre(1, 0));
  EXPECT_THAT(lease.placement().server, ElementsAre(2, 3));
}

TEST_F(PlacementTest, TheEndWithMoreChoiceGivesWay) {
  const CpuLedger::Lease lease(ledger, any(1), {.workers = 1, .cpus = {0}});
  EXPECT_THAT(lease.placement().client, ElementsAre(1));
}

TEST_F(PlacementTest, OversubscribedEndsStayApart) {
  const CpuRequest eight{.workers = 8, .cpus = {0, 1}};
  const CpuLedger::Lease lease(ledger, eight, eight);
  EXPECT_EQ(lease.placement().client, CpuList(8, 0));
  EXPECT_EQ(lease.placement().server, CpuList(8, 1));
  EXPECT_TRUE(lease.oversubscribed());
}

TEST_F(PlacementTest, ALaterRunCrowdsAnEarlierOneOnlyWhileItLasts) {
  const CpuLedger::Lease first(ledger, any(2), any(2));
  const CpuLedger::Lease second(ledger, any(2), any(2));
  EXPECT_FALSE(first.oversubscribed());
  {
    const CpuLedger::Lease third(ledger, any(1), any(1));
    EXPECT_TRUE(first.oversubscribed());
  }
  EXPECT_FALSE(first.oversubscribed());
}

}  // namespace
}  // namespace rackgauge
