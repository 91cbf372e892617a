#include "bench/conclude_step.h"
#include "support/errors.h"
#include "transport/transport.h"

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

// The cgroup was throttled for 0.6 s on each of three CPUs, and has a worker on two of them.
TEST(EndHealth, WorkersWereNotThrottledWhileTheyRan) {
  EXPECT_DOUBLE_EQ(health_with({{"cpu_ns", 0.8e9}, {"throttled_ns", 1.8e9}}, {2}).throttled, 0.6);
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

TEST(EndHealth, RetriesThatADriverMakesWithoutALossAreLeftOut) {
  const auto lost_of = [](double resent, const SpuriousRetries& retries) {
    return health_with({{"rdma_packets_sent", 10'000}, {"rdma_retransmits", resent}},
                       {.count = 1, .spurious_retries = retries.most_in(kSecond)})
        .loss.value()
        .lost;
  };
  // A second holds 14.9 timeouts of 4.096 us x 2^14, and so meets 16 at most.
  constexpr Nanos kTimeout = Nanos{4096} << 14;
  EXPECT_EQ(lost_of(15, {1, kTimeout}), 0);
  EXPECT_EQ(lost_of(25, {1, kTimeout}), 9);
  EXPECT_EQ(lost_of(40, {2, kTimeout}), 8);
  EXPECT_EQ(lost_of(15, {}), 15);
}

TEST(EndHealth, RetriesThatAreLeftOutStayInDoubt) {
  const auto doubtful_of = [](double resent) {
    return health_with({{"rdma_packets_sent", 10'000}, {"rdma_retransmits", resent}},
                       {.count = 1, .spurious_retries = 16})
        .loss.value()
        .doubtful;
  };
  EXPECT_EQ(doubtful_of(2), 2);
  EXPECT_EQ(doubtful_of(25), 16);
}

}  // namespace
}  // namespace rackgauge
