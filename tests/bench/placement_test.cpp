#include "bench/placement.h"

#include "support/errors.h"

namespace rackgauge {
namespace {

// Four cores; CPUs n and n + 4 are the hardware threads of core n. Node 0 has cores 0 and 1, and node 1 the others.
class PlacementTest : public testing::Test {
 protected:
  CpuRequest any(unsigned workers) const { return {.workers = workers, .cpus = all}; }

  CpuRequest near(int node, unsigned workers) const { return {.workers = workers, .cpus = all, .numa_node = node}; }
  static unsigned core_of(unsigned cpu) { return cpu % 4; }
  static unsigned distance(int node, unsigned cpu) { return static_cast<int>(core_of(cpu) / 2) == node ? 10 : 21; }

  const CpuList all = {0, 4, 1, 5, 2, 6, 3, 7};
  CpuLedger ledger{core_of, distance};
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

TEST_F(PlacementTest, EachEndGoesToItsOwnNode) {
  const CpuLedger::Lease lease(ledger, near(1, 3), near(0, 3));
  EXPECT_THAT(lease.placement().client, ElementsAre(2, 3, 6));
  EXPECT_THAT(lease.placement().server, ElementsAre(0, 1, 4));
}

TEST_F(PlacementTest, EndsOnOneNodeFillItAndThenSpillRatherThanShare) {
  const CpuLedger::Lease lease(ledger, near(1, 3), near(1, 3));
  EXPECT_THAT(lease.placement().client, ElementsAre(2, 6, 0));
  EXPECT_THAT(lease.placement().server, ElementsAre(3, 7, 1));
  EXPECT_FALSE(lease.oversubscribed());
}

TEST_F(PlacementTest, NamedCpusOutrankTheNode) {
  const CpuLedger::Lease lease(ledger, {.workers = 1, .cpus = {0, 2}, .exact = true, .numa_node = 1},
                               {.workers = 1, .cpus = {1}, .numa_node = 1});
  EXPECT_THAT(lease.placement().client, ElementsAre(0));
  EXPECT_THAT(lease.placement().server, ElementsAre(1));
}

TEST_F(PlacementTest, AnEndLeavesItsNodeOnlyForCpusThatTheOtherCannotDoWithout) {
  const CpuList node_1 = {2, 6, 3, 7};
  EXPECT_THAT(CpuLedger::Lease(ledger, near(1, 2), {.workers = 2, .cpus = node_1}).placement().client,
              ElementsAre(3, 7));
  const CpuLedger::Lease lease(ledger, near(1, 2), {.workers = 4, .cpus = node_1});
  EXPECT_THAT(lease.placement().client, ElementsAre(0, 1));
  EXPECT_FALSE(lease.oversubscribed());
}

TEST_F(PlacementTest, ProcessesWithDifferentSharesStayApartOnEveryNode) {
  for (const int node : {0, 1}) {
    for (const unsigned rank : {0, 1}) {
      CpuLedger own(core_of, distance, share_of_cpus(all, core_of, rank, 2));
      const unsigned core = 2 * node + rank;
      EXPECT_THAT(CpuLedger::Lease(own, near(node, 2), {}).placement().client, ElementsAre(core, core + 4));
    }
  }
}

}  // namespace
}  // namespace rackgauge
