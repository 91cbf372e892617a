#include "bench/conclude_step.h"
#include "support/errors.h"

namespace rackgauge {
namespace {

EndHealth health_with(std::initializer_list<std::pair<const char*, double>> totals, const EndWorkers& workers = {1}) {
  EndCounters counters;
  for (const auto& [name, total] : totals) counters.push_back({.name = name, .total = total});
  return assess_end(counters, workers, kSecond);
}

TEST(EndHealth, OneStarvedWorkerAmongManyCounts) {
  EXPECT_DOUBLE_EQ(health_with({{"run_queue_wait_ns", 0.5e9}, {"worst_run_queue_wait_ns", 0.5e9}}, {16}).starved, 0.5);
  EXPECT_DOUBLE_EQ(health_with({{"steal_ns", 0.4e9}}, {2}).starved, 0.2);
  EXPECT_EQ(health_with({{"worst_run_queue_wait_ns", 0.05e9}}).starved, 0);
}

TEST(EndHealth, WorkersThatWaitForEachOtherAreNoBusyHost) {
  EXPECT_EQ(health_with({{"worst_run_queue_wait_ns", 0.5e9}}, {4, 0.01}).starved, 0);
  EXPECT_DOUBLE_EQ(health_with({{"worst_run_queue_wait_ns", 0.75e9}}, {4, 0.5}).starved, 0.5);
}

TEST(EndHealth, WaitingOutAQuotaIsNoBusyHost) {
  const EndHealth health = health_with({{"worst_run_queue_wait_ns", 0.52e9}, {"throttled_ns", 0.5e9}});
  EXPECT_DOUBLE_EQ(health.throttled, 0.5);
  EXPECT_EQ(health.starved, 0);
}

TEST(EndHealth, LossLeavesOutSpuriousResendsAndCountsNoPacketTwice) {
  const auto share_with = [](double resent, double spurious, double dropped) {
    return health_with({{"tcp_segments_sent", 1000},
                        {"tcp_retransmits", resent},
                        {"tcp_spurious_retransmits", spurious},
                        {"qdisc_drops", dropped}})
        .loss.value()
        .share;
  };
  EXPECT_DOUBLE_EQ(share_with(30, 20, 0), 0.01);
  EXPECT_EQ(share_with(5, 6, 0), 0);
  EXPECT_DOUBLE_EQ(share_with(40, 0, 50), 0.05);
}

TEST(EndHealth, LossIsUnknownWithoutBothCounts) {
  EXPECT_FALSE(health_with({{"rdma_packets_sent", 1000}}).loss);
  EXPECT_DOUBLE_EQ(health_with({{"rdma_packets_sent", 1000}, {"rdma_retransmits", 10}}).loss.value().share, 0.01);
}

}  // namespace
}  // namespace rackgauge
