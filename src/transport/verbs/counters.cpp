#include "transport/verbs/counters.h"

#include "inventory/sysfs.h"

namespace rackgauge::verbs {
namespace {

// Each driver has only some of a row's files.
constexpr auto kCounters = std::to_array<DeviceCounter>({
    {"rdma_cnp_sent", {"hw_counters/np_cnp_sent"}},
    {"rdma_cnp_handled", {"hw_counters/rp_cnp_handled"}},
    {"rdma_ecn_marked", {"hw_counters/np_ecn_marked_roce_packets"}},
    {"rdma_transmit_wait", {"counters/port_xmit_wait"}},
    {"rdma_retransmits",
     {"hw_counters/packet_seq_err", "hw_counters/local_ack_timeout_err", "hw_counters/completer_retry_err"}},
    {"rdma_drops", {"counters/port_xmit_discards", "hw_counters/out_of_buffer"}},
    {"rdma_packets_sent", {"counters/port_xmit_packets", "hw_counters/sent_pkts"}},
});

std::vector<std::string> port_folders(const SystemFiles& files, const std::string& device) {
  const inventory::Sysfs sysfs(files);
  std::vector<std::string> folders;
  for (const inventory::Entry& port : sysfs.rdma_ports(sysfs.rdma_adapter(device))) folders.push_back(port.folder);
  return folders;
}

}  // namespace

DeviceCounters counters() { return {kCounters, port_folders, "the transport uses no RDMA verbs"}; }

}  // namespace rackgauge::verbs
