#include "bench/explain/end_health.h"

namespace rackgauge {
namespace {

// A queue that is not served for this share of the time has a backlog for over half of it only above 80% load, so less
// than this cannot move a knee far.
constexpr double kLeastStarvation = 0.1;
constexpr double kLeastThrottling = 0.01;
// Steal is counted in ticks of 10 ms, and any program may run for a time slice or two.
constexpr Nanos kLeastTimeLost = 25 * kMillisecond;

std::optional<PacketLoss> packet_loss(const EndCounters& counters) {
  const auto total = [&](std::string_view name) { return total_of(counters, name); };
  if (const std::optional<double> sent = total("tcp_segments_sent")) {
    const double resent = total("tcp_retransmits").value_or(0) - total("tcp_spurious_retransmits").value_or(0);
    const double dropped = total("qdisc_drops").value_or(0);
    // TCP resends some of what a queue discipline drops, and takes back the rest unsent, so the two overlap.
    return PacketLoss{*sent, std::max(resent, dropped), dropped};
  }
  const std::optional<double> sent = total("rdma_packets_sent");
  const std::optional<double> resent = total("rdma_retransmits");
  return sent && resent ? std::optional(PacketLoss{*sent, *resent}) : std::nullopt;
}

}  // namespace

EndHealth assess_end(const EndCounters& counters, const EndWorkers& workers, Nanos window) {
  EndHealth health{.loss = packet_loss(counters)};
  if (workers.count == 0) return health;
  const auto length = static_cast<double>(window);
  const auto window_share = [&](std::string_view name, size_t among) {
    return std::min(total_of(counters, name).value_or(0) / static_cast<double>(among) / length, 1.0);
  };
  const auto if_notable = [&](double share, double least) {
    return share >= least && share * length >= kLeastTimeLost ? std::min(share, 1.0) : 0;
  };
  // The kernel sums a cgroup's throttled time over its CPUs, and may count it as waiting for a CPU too.
  const double throttled = window_share("throttled_ns", workers.count);
  const double waited = std::min(window_share("worst_run_queue_wait_ns", 1), workers.share_of_others.value_or(1));
  health.throttled = if_notable(throttled, kLeastThrottling);
  health.starved =
      if_notable(std::max(waited - throttled, 0.0) + window_share("steal_ns", workers.count), kLeastStarvation);
  return health;
}

}  // namespace rackgauge
