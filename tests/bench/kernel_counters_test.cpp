#include "bench/explain/kernel_counters.h"

#include <gtest/gtest.h>

#include "support/scratch_folder.h"
#include "transport/registry.h"

namespace rackgauge {
namespace {

TEST(KernelCounters, SumATransportsOwnCountersOverThePortsOfItsDevice) {
  const ScratchFolder sysfs;
  sysfs.write("class/infiniband/mlx5_0/ports/1/hw_counters/packet_seq_err", "1\n");
  sysfs.write("class/infiniband/mlx5_0/ports/2/hw_counters/local_ack_timeout_err", "20\n");
  sysfs.write("class/infiniband/mlx5_1/ports/1/hw_counters/packet_seq_err", "300\n");
  const auto count = [&](std::string_view transport, std::string_view name) {
    const CountedEnd end{.files = {.sysfs = sysfs.path()}, .transport = find_transport(transport), .device = "mlx5_0"};
    KernelCounters counters(end);
    const EndCounters figures = counters.describe();
    return counters.read(ThreadRegistry()).at(std::ranges::find(figures, name, &CounterFigure::name) - figures.begin());
  };
  EXPECT_EQ(count("verbs", "rdma_retransmits"), 21);
  EXPECT_EQ(count("verbs", "rdma_drops"), std::nullopt);
  EXPECT_EQ(count("tcp", "rdma_retransmits"), std::nullopt);
}

}  // namespace
}  // namespace rackgauge
