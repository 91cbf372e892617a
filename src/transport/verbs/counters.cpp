#include "transport/verbs/counters.h"

#include "inventory/sysfs.h"

namespace rackgauge::verbs {
namespace {

// A row adds up its entries, each of which is one kind of event. An entry has that event's names with '|' between them:
// first mlx5's, which bnxt_re took over in 2025, then bnxt_re's own, irdma's and Soft-RoCE's. A driver may have two of
// them, so only the first that exists is read.
//
// These are left out:
// - roce_adp_retrans_to and Soft-RoCE's rcvd_seq_err, which tell of retries that are counted here already;
// - irdma's RetransSegs, which counts iWARP's TCP segments. Its 0 under RoCE would pass for a link without loss;
// - rx_roce_discards and ip4InDiscards, which may include the packets that found no receive buffer.
// clang-format off
constexpr auto kCounters = std::to_array<DeviceCounter>({
    {"rdma_cnp_sent", {"hw_counters/np_cnp_sent|hw_counters/np_cnp_pkts|hw_counters/tx_cnp_pkts|hw_counters/cnpSent"}},
    {"rdma_cnp_handled", {"hw_counters/rp_cnp_handled|hw_counters/rx_cnp_pkts|hw_counters/cnpHandled"}},
    {"rdma_ecn_marked", {"hw_counters/np_ecn_marked_roce_packets|hw_counters/rx_ecn_marked_pkts|hw_counters/RxECNMrkd"}},
    {"rdma_transmit_wait", {"counters/port_xmit_wait"}},
    {"rdma_retransmits",
     {"hw_counters/packet_seq_err|hw_counters/seq_err_naks_rcvd|hw_counters/Nak Sequence Error",
      "hw_counters/implied_nak_seq_err|hw_counters/missing_resp|hw_counters/Nak Sequence Error Implied",
      "hw_counters/local_ack_timeout_err|hw_counters/to_retransmits|hw_counters/RTO|hw_counters/completer_retry_err",
      "hw_counters/roce_adp_retrans"}},
    {"rdma_drops", {"counters/port_xmit_discards|hw_counters/tx_roce_discards"}},
    // The receiver had posted no buffer, which is no fault of the network.
    {"rdma_out_of_buffer",
     {"hw_counters/out_of_buffer|hw_counters/rx_out_of_buffer|hw_counters/RNR sent|hw_counters/send_rnr_err"}},
    {"rdma_packets_sent",
     {"counters/port_xmit_packets|hw_counters/tx_pkts|hw_counters/ip4OutPkts|hw_counters/sent_pkts",
      "hw_counters/ip6OutPkts"}},
});
// clang-format on

std::vector<std::string> port_folders(const SystemFiles& files, const std::string& device) {
  const inventory::Sysfs sysfs(files);
  std::vector<std::string> folders;
  for (const inventory::Entry& port : sysfs.rdma_ports(sysfs.rdma_adapter(device))) folders.push_back(port.folder);
  return folders;
}

}  // namespace

DeviceCounters counters() { return {kCounters, port_folders, "the transport uses no RDMA verbs"}; }

}  // namespace rackgauge::verbs
