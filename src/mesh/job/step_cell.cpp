#include "mesh/job/step_cell.h"

#include <algorithm>
#include <bit>

namespace rackgauge::mesh {
namespace {

float sum_of(const CounterTotals& counters, std::initializer_list<std::string_view> names) {
  std::optional<double> sum;
  for (const std::string_view name : names) {
    if (const std::optional<double> total = counters.count(name)) sum = sum.value_or(0) + *total;
  }
  return sum ? static_cast<float>(*sum) : kUnmeasured;
}

EndSigns signs_of(const CounterTotals& counters, const StepResult& step, bool rdma) {
  return {sum_of(counters, {"run_queue_wait_ns", "steal_ns"}) / static_cast<float>(step.window * step.threads),
          sum_of(counters, {rdma ? "rdma_retransmits" : "tcp_retransmits"}),
          sum_of(counters, {rdma ? "rdma_drops" : "network_drops"}),
          sum_of(counters, {"rdma_cnp_sent", "rdma_cnp_handled", "rdma_ecn_marked"})};
}

}  // namespace

uint64_t rdma_packet_payload(const Order& order, std::optional<uint64_t> path_mtu) {
  // What the kernel takes off an interface's MTU before it picks RoCE's, which is a power of two.
  constexpr uint64_t kRoceHeaders = 96;
  constexpr uint64_t kSmallestMtu = 256;
  constexpr uint64_t kLargestMtu = 4096;
  const uint64_t mtu = std::min(order.ours.mtu, order.theirs.mtu);
  if (path_mtu || mtu == 0) return path_mtu.value_or(kLargestMtu);
  return std::bit_floor(std::clamp(mtu, kSmallestMtu + kRoceHeaders, kLargestMtu + kRoceHeaders) - kRoceHeaders);
}

Cell cell_of(const StepResult& load, const StepResult* probe, bool rdma, uint64_t payload) {
  Cell cell{.size = static_cast<uint32_t>(load.request.size),
            .target_ops_per_s = static_cast<float>(load.target_ops_per_s.value_or(kUnmeasured)),
            .bytes_per_s = static_cast<float>(load.bytes_per_s)};
  if (load.counters) {
    cell.sender = signs_of(load.counters->client, load, rdma);
    cell.receiver = signs_of(load.counters->server, load, rdma);
  }
  if (const Distribution& response = (probe != nullptr ? *probe : load).latencies().response; !response.empty()) {
    cell.p50 = static_cast<float>(response.percentile(50));
    cell.p99 = static_cast<float>(response.percentile(99));
  }
  for (const Flag flag : load.flags) cell.flags |= 1U << static_cast<unsigned>(flag);
  for (size_t cause = 0; load.tail && cause < kCauses.size(); ++cause)
    cell.tail_percent[cause] = static_cast<uint8_t>(std::lround(100 * load.tail->shares[kCauses[cause].value]));

  if (const std::optional<PacketLoss> loss = load.loss) {
    cell.resent = static_cast<float>(loss->share);
    cell.resent_many = loss->lost >= kFewestSigns;
    return cell;
  }
  if (!rdma) return cell;
  // Some adapters count what they resend, but not what they send.
  const float resent = cell.sender.retransmits + cell.receiver.retransmits;
  const uint64_t packets = load.ops * ((load.request.size + payload - 1) / payload);
  cell.resent = resent / static_cast<float>(std::max<uint64_t>(packets, 1));
  cell.resent_many = resent >= kFewestSigns;
  return cell;
}

}  // namespace rackgauge::mesh
