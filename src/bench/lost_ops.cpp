#include "bench/lost_ops.h"

namespace rackgauge {
namespace {

bool offers_from(const WorkerMeasurement& worker, RunEnd end) { return worker.at_server == (end == RunEnd::kServer); }

}  // namespace

std::optional<DatagramCounts> datagram_counts(std::span<const WorkerMeasurement> workers, std::optional<RunEnd> end) {
  std::optional<DatagramCounts> sum;
  for (const WorkerMeasurement& worker : workers) {
    if (!worker.outcome.datagrams) continue;
    if (!sum) sum.emplace();
    if (!end || offers_from(worker, *end)) sum->add(*worker.outcome.datagrams);
  }
  return sum;
}

std::optional<PacketLoss> datagram_loss(std::span<const WorkerMeasurement> workers, RunEnd end) {
  const std::optional<DatagramCounts> counts = datagram_counts(workers, end);
  if (!counts) return std::nullopt;
  auto sent = static_cast<double>(counts->lost);
  for (const WorkerMeasurement& worker : workers)
    sent += offers_from(worker, end) ? static_cast<double>(worker.outcome.ops) : 0;
  const uint64_t at_hosts = std::min(counts->late + counts->receiver_drops.value_or(0), counts->lost);
  return PacketLoss{
      .sent = sent, .lost = static_cast<double>(counts->lost - at_hosts), .at_receiver = static_cast<double>(at_hosts)};
}

uint64_t time_of_lost_ops(const Distribution& completed) {
  // Two buckets higher, so that no percentile of completed operations is rounded up to it.
  const uint64_t longest = completed.empty() ? 0 : completed.max();
  return std::max<uint64_t>(longest + (longest >> (buckets::kHalfBits - 1)) + 1, kSecond);
}

Distribution with_lost_ops(Distribution completed, uint64_t lost, uint64_t time) {
  if (lost == 0) return completed;
  Moments moments;
  moments.add(time, lost);
  if (!completed.empty()) moments.sum = completed.moments().sum * lost / completed.count();
  PackedCounts counts;
  counts.append({buckets::index_of(time), lost});
  completed.merge({moments, std::move(counts)});
  return completed;
}

}  // namespace rackgauge
