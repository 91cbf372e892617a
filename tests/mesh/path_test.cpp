#include <fmt/core.h>

#include <set>

#include "mesh/job/outage_watch.h"
#include "mesh/job/path_run.h"
#include "mesh/job/step_cell.h"
#include "support/scratch_folder.h"
#include "transport/rdma/failures.h"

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

TEST(MeshPath, APacketHoldsWhatTheSmallerMtuLeaves) {
  const auto payload = [](uint64_t ours, uint64_t theirs, bool rdma, const char* address = "192.0.2.1") {
    return packet_payload({.ours = {.mtu = ours}, .theirs = {.address = address, .mtu = theirs}}, rdma, std::nullopt);
  };
  EXPECT_EQ(payload(9000, 1500, false), 1448);
  EXPECT_EQ(payload(9000, 9000, false), 8948);
  EXPECT_EQ(payload(1500, 1500, false, "2001:db8::1"), 1428);
  EXPECT_EQ(payload(1500, 1500, true), 1024);
  EXPECT_EQ(payload(4191, 9000, true), 2048);
  EXPECT_EQ(payload(9000, 9000, true), 4096);
  EXPECT_EQ(packet_payload({}, true, 512), 512);
}

TEST(MeshPath, TheResentShareIsOfThePacketsThatWereSent) {
  StepResult step{.request = {.size = 8192}, .window = kSecond, .ops = 500, .workers = std::vector<WorkerResult>(1)};
  EXPECT_TRUE(std::isnan(cell_of(step, nullptr, true, 4096).resent));
  step.client_counters = {{.name = "rdma_retransmits", .total = 10}};
  step.server_counters = {{.name = "rdma_retransmits", .total = 0}};
  EXPECT_FLOAT_EQ(cell_of(step, nullptr, true, 4096).resent, 0.01F);
}

TEST(MeshPath, AnRdmaPathWhoseRetriesRanOutHasTimedOut) {
  const auto code_of = [](rdma::Failure failure, bool port_is_down) {
    return rdma::completion_error(failure, "status", "mlx5_0", port_is_down).code();
  };
  EXPECT_EQ(code_of(rdma::Failure::kNoAcknowledgement, false), ErrorCode::kTimeout);
  EXPECT_EQ(code_of(rdma::Failure::kFlushed, true), ErrorCode::kUnreachable);
  EXPECT_EQ(code_of(rdma::Failure::kRemoteAccess, false), ErrorCode::kOther);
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
