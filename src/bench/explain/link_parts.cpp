#include "bench/explain/link_parts.h"

#include "stats/median.h"

namespace rackgauge {
namespace {

enum Part : size_t { kStack, kWire, kWait };

constexpr size_t kFewestSlowTrips = 3;
// The timestamped operations, scaled up to all, must show at least this much of the time that the slow ones lost.
constexpr double kLeastCoverage = 0.25;

double time_without_gaps(const StallTimeline& timeline, Nanos start, Nanos end) {
  const CauseTimes stalled = timeline.between(start, end);
  return static_cast<double>(end - start) - stalled[Cause::kClient] - stalled[Cause::kServer];
}

}  // namespace

std::vector<Transit> join_stamps(std::span<const OpStamps> of_initiator, std::span<const OpStamps> of_responder) {
  std::vector<Transit> transits;
  for (const OpStamps& ours : of_initiator) {
    const auto theirs = std::ranges::lower_bound(of_responder, ours.op, {}, &OpStamps::op);
    if (theirs == of_responder.end() || theirs->op != ours.op) continue;
    const Nanos wire = std::max<Nanos>(ours.away - theirs->wait - theirs->stack, 0);
    transits.push_back({ours.start, ours.stack, wire, theirs->wait, theirs->stack, ours.wait});
  }
  return transits;
}

void LinkPartsFinder::add_worker(const WorkerMeasurement& worker, const StallTimeline& timeline) {
  for (const Transit& transit : worker.transits) {
    // Only the sum of the wire's two ways is known.
    const std::array<std::pair<Part, Nanos>, 6> legs = {{{kStack, transit.stack},
                                                         {kWire, transit.wire / 2},
                                                         {kWait, transit.peer_wait},
                                                         {kStack, transit.peer_stack},
                                                         {kWire, transit.wire - transit.wire / 2},
                                                         {kWait, transit.wait}}};
    Trip& trip = trips_.emplace_back();
    for (const auto& [part, length] : legs) {
      const Nanos start = transit.start + std::exchange(trip.length, trip.length + length);
      trip.parts[part] += time_without_gaps(timeline, start, start + length);
    }
  }
  for (const SampledOp& op : worker.sample.ops)
    sampled_.emplace_back(time_without_gaps(timeline, op.posted, op.done), op.weight);
}

void LinkPartsFinder::conclude(const Distribution& service, Tail& tail) const {
  const auto give_reason = [&](const char* reason) { tail.reasons.emplace_back("link_parts", reason); };
  if (trips_.empty()) return give_reason("no operation has kernel timestamps; only tcp records them");
  std::array<double, 3> usual{};
  for (size_t part = 0; part < usual.size(); ++part) {
    std::vector<double> times;
    times.reserve(trips_.size());
    for (const Trip& trip : trips_) times.push_back(trip.parts[part]);
    usual[part] = lower_median(std::move(times));
  }

  // A percentile is the top of its bucket, and the worker's own clock readings lie a little outside the stamps.
  const double threshold = 0.95 * static_cast<double>(service.percentile(99));
  std::array<double, 3> excess{};
  size_t slow = 0;
  for (const Trip& trip : trips_) {
    if (static_cast<double>(trip.length) < threshold) continue;
    ++slow;
    for (size_t part = 0; part < usual.size(); ++part) excess[part] += std::max(trip.parts[part] - usual[part], 0.0);
  }
  const double sum = excess[kStack] + excess[kWire] + excess[kWait];
  const auto median = static_cast<double>(service.percentile(50));
  double lost_by_all = 0;
  for (const auto& [time, weight] : sampled_) lost_by_all += time >= threshold ? weight * (time - median) : 0;
  const double scale = static_cast<double>(service.count()) / static_cast<double>(trips_.size());
  if (slow < kFewestSlowTrips || sum <= 0 || sum * scale < kLeastCoverage * lost_by_all)
    return give_reason("too few of the slowest operations have timestamps; a longer run has more");
  const double share = tail.shares[Cause::kLink] / sum;
  tail.link_parts = {excess[kStack] * share, excess[kWire] * share, excess[kWait] * share, slow};
}

}  // namespace rackgauge
