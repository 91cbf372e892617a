#include <fmt/core.h>
#include <gtest/gtest.h>

#include <set>

#include "mesh/job/path_run.h"
#include "mesh/job/step_figures.h"
#include "support/scratch_folder.h"
#include "transport/rdma/adapter.h"

namespace rackgauge::mesh {
namespace {

TEST(MeshPath, EachPathAndSeedHasArrivalsOfItsOwn) {
  std::set<uint64_t> seeds;
  for (Rank from = 0; from < 20; ++from) {
    for (Rank to = 0; to < 20; ++to)
      seeds.insert({seed_for({from, to, 0}, 1), seed_for({from, to, 1}, 1), seed_for({from, to, 0}, 2)});
  }
  EXPECT_EQ(seeds.size(), 20 * 20 * 3);
}

TEST(MeshPath, AnRdmaPacketHoldsWhatTheSmallerMtuLeaves) {
  const auto payload = [](uint64_t ours, uint64_t theirs) {
    return rdma_packet_payload(std::min(ours, theirs), std::nullopt);
  };
  EXPECT_EQ(payload(1500, 1500), 1024);
  EXPECT_EQ(payload(4191, 9000), 2048);
  EXPECT_EQ(payload(9000, 9000), 4096);
  EXPECT_EQ(rdma_packet_payload(0, 512), 512);
}

TEST(MeshPath, TheResentShareIsOfThePacketsThatWereSent) {
  StepResult step{.request = {.size = 8192}, .threads = 1, .window = kSecond, .ops = 500};
  EXPECT_TRUE(std::isnan(to_path_result(step, nullptr, true, 4096).resent));
  step.counters.emplace().client.counts = {{"rdma_retransmits", 10}};
  step.counters->server.counts = {{"rdma_retransmits", 0}};
  EXPECT_FLOAT_EQ(to_path_result(step, nullptr, true, 4096).resent, 0.01F);
  step.set_health({.loss = PacketLoss{.sent = 250, .lost = 10}}, {});
  EXPECT_FLOAT_EQ(to_path_result(step, nullptr, true, 4096).resent, 0.04F);
}

// One thread for a second, which carried what it was offered.
StepResult step_that_lost(std::optional<double> rate, PacketLoss loss) {
  StepResult step{.request = {rate ? StepRole::kSweep : StepRole::kPeak, 1000, rate},
                  .threads = 1,
                  .window = kSecond,
                  .ops = static_cast<uint64_t>(rate.value_or(1000)),
                  .offered_rate = rate.value_or(0),
                  .overfilled = !rate};
  step.update_rates();
  step.set_health({.loss = loss}, {});
  return step;
}

TEST(MeshPath, LimitsBesideASweepJudgeItsAnswer) {
  PathSteps steps{
      {step_that_lost(std::nullopt, {5000, 500}), step_that_lost(50, {5000, 0}), step_that_lost(800, {5000, 0})},
      {{}, {}, {}}};
  const auto missed = [&](std::string_view limit) {
    std::string marks;
    for (const LimitCheck& check : check_limits(std::array{Requirement::parse(limit)}, steps, true))
      marks += check.missed.empty() ? '.' : 'x';
    return marks;
  };
  EXPECT_EQ(missed("rate>900"), "...");
  EXPECT_EQ(missed("rate>1100"), "x..");
  EXPECT_EQ(missed("loss<0.1%"), "...");
  steps.loads[2] = step_that_lost(800, {5000, 6});
  EXPECT_EQ(missed("loss<0.1%"), "..x");
}

TEST(MeshPath, TooFewPacketsNeitherMeetNorMissALimitOnLoss) {
  const auto check = [](double packets) {
    return check_limits(std::array{Requirement::parse("loss<0.1%")}, {{step_that_lost(50, {packets, 0})}, {{}}},
                        false)[0];
  };
  EXPECT_TRUE(check(999).loss_is_unproven);
  EXPECT_EQ(check(999).missed, "");
  EXPECT_FALSE(check(1001).loss_is_unproven);
}

TEST(MeshPath, AnRdmaPathWhoseRetriesRanOutHasTimedOut) {
  const auto code_of = [](rdma::WcError failure, bool port_is_down) {
    return rdma::completion_error(failure, "status", "mlx5_0", port_is_down).code();
  };
  EXPECT_EQ(code_of(rdma::WcError::kNoAcknowledgement, false), ErrorCode::kTimeout);
  EXPECT_EQ(code_of(rdma::WcError::kFlushed, true), ErrorCode::kUnreachable);
  EXPECT_EQ(code_of(rdma::WcError::kRemoteAccess, false), ErrorCode::kOther);
}

TEST(MeshPath, AnOutageTakesBothLostTimeAndRepeatedTimeouts) {
  const auto is_outage = [](int timeouts, Nanos stall) {
    const ScratchFolder procfs;
    const auto count = [&](int total) {
      procfs.write("net/netstat",
                   fmt::format("TcpExt: TW TCPTimeouts\nTcpExt: 9 {}\nIpExt: InOctets\nIpExt: 1\n", total));
    };
    const SystemFiles files{.procfs = procfs.path()};
    count(40);
    OutageWatch watch(files);
    count(40 + timeouts);
    watch.end_phase(kHour, stall);
    return watch.saw_outage();
  };
  EXPECT_TRUE(is_outage(2, 600 * kMillisecond));
  EXPECT_FALSE(is_outage(1, kSecond));
  EXPECT_FALSE(is_outage(5, 210 * kMillisecond));
}

}  // namespace
}  // namespace rackgauge::mesh
