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

// Gives the files the values 1, 2, 4 and so on, so that a sum shows which of them it has.
std::map<std::string, double> rdma_counts_of(std::initializer_list<std::string> files) {
  const ScratchFolder sysfs;
  for (unsigned value = 1; const std::string& file : files) {
    sysfs.write(fmt::format("class/infiniband/dev/ports/1/{}counters/{}", file.starts_with("port_") ? "" : "hw_", file),
                fmt::format("{}\n", std::exchange(value, 2 * value)));
  }
  const CountedEnd end{.files = {.sysfs = sysfs.path()}, .transport = find_transport("verbs"), .device = "dev"};
  KernelCounters counters(end);
  const EndCounters figures = counters.describe();
  const std::vector<std::optional<double>> values = counters.read(ThreadRegistry());
  std::map<std::string, double> counts;
  for (size_t index = 0; index < figures.size(); ++index) {
    if (figures[index].name.starts_with("rdma_") && values[index])
      counts[figures[index].name.substr(5)] = *values[index];
  }
  return counts;
}

using RdmaCounts = std::map<std::string, double>;

TEST(KernelCounters, KnowMlx5) {
  EXPECT_EQ(rdma_counts_of({"packet_seq_err", "implied_nak_seq_err", "local_ack_timeout_err", "roce_adp_retrans",
                            "out_of_buffer", "port_xmit_discards", "roce_adp_retrans_to", "out_of_sequence",
                            "duplicate_request", "rnr_nak_retry_err"}),
            (RdmaCounts{{"retransmits", 15}, {"out_of_buffer", 16}, {"drops", 32}}));
}

TEST(KernelCounters, KnowBothNamingsOfBnxtRe) {
  const RdmaCounts expected = {{"retransmits", 7}, {"out_of_buffer", 8}, {"cnp_sent", 16},     {"cnp_handled", 32},
                               {"ecn_marked", 64}, {"drops", 128},       {"packets_sent", 256}};
  EXPECT_EQ(rdma_counts_of({"seq_err_naks_rcvd", "missing_resp", "to_retransmits", "rx_out_of_buffer", "tx_cnp_pkts",
                            "rx_cnp_pkts", "rx_ecn_marked_pkts", "tx_roce_discards", "tx_pkts", "oos_drop_count"}),
            expected);
  // The newer driver has the standard port counters too, which repeat two of its own.
  EXPECT_EQ(rdma_counts_of({"packet_seq_err", "implied_nak_seq_err", "local_ack_timeout_err", "out_of_buffer",
                            "np_cnp_pkts", "rp_cnp_handled", "np_ecn_marked_roce_packets", "port_xmit_discards",
                            "port_xmit_packets", "tx_roce_discards", "tx_pkts"}),
            expected);
}

TEST(KernelCounters, KnowIrdmaAndClaimNoRetransmitsWhereItCountsNone) {
  EXPECT_EQ(rdma_counts_of({"ip4OutPkts", "ip6OutPkts", "cnpSent", "cnpHandled", "RxECNMrkd", "RetransSegs"}),
            (RdmaCounts{{"packets_sent", 3}, {"cnp_sent", 4}, {"cnp_handled", 8}, {"ecn_marked", 16}}));
  EXPECT_EQ(rdma_counts_of({"Nak Sequence Error", "Nak Sequence Error Implied", "RTO", "RNR sent", "RNR received"}),
            (RdmaCounts{{"retransmits", 7}, {"out_of_buffer", 8}}));
}

}  // namespace
}  // namespace rackgauge
