#include "bench/explain/unstalled_rate.h"

#include "bench/explain/stall_timeline.h"

namespace rackgauge {
namespace {

// Shorter gaps are interrupts, and not other programs' time slices.
constexpr Nanos kShortestTimeSlice = 200 * kMicrosecond;
constexpr double kFewestUnstalledOps = 8;

UnstalledRate unstalled_rate_of(const WorkerMeasurement& worker, const Gaps& answering) {
  if (worker.trace.empty()) return {};
  // After this the worker only drains.
  const Nanos end = worker.outcome.offered_for;
  std::vector<BlamedSpan> gaps = {{Cause::kClient, 0, {end, kNever}}};
  for (const Gaps* of_end : {&worker.gaps, &answering}) {
    for (const Span& gap : of_end->spans) {
      if (gap.length() >= kShortestTimeSlice) gaps.push_back({Cause::kClient, 0, gap});
    }
  }
  const StallTimeline timeline(std::move(gaps));
  std::vector<Nanos> completions;
  completions.reserve(worker.trace.size());
  for (const TracedOp& op : worker.trace) completions.push_back(op.done);
  std::ranges::sort(completions);
  const double ops_per_traced =
      static_cast<double>(worker.latencies.response.count()) / static_cast<double>(completions.size());

  UnstalledRate rate;
  Nanos running_since = 0;
  for (const BlamedSpan& piece : timeline.pieces()) {
    // The first half of each stretch is left out: the ends then catch up with what the link did meanwhile.
    const Nanos from = std::midpoint(running_since, piece.span.start);
    if (piece.span.start - running_since >= 2 * kShortestTimeSlice) {
      const auto traced =
          std::ranges::lower_bound(completions, piece.span.start) - std::ranges::lower_bound(completions, from);
      rate.add({static_cast<double>(traced) * ops_per_traced, piece.span.start - from});
    }
    running_since = std::max(running_since, piece.span.end);
  }
  return rate;
}

}  // namespace

std::optional<double> UnstalledRate::per_second(double usual_rate) const {
  if (time <= 0 || usual_rate * to_seconds(time) < kFewestUnstalledOps) return std::nullopt;
  return ops / to_seconds(time);
}

UnstalledRate find_unstalled_rate(std::span<const WorkerMeasurement> workers, std::span<const Gaps> answering) {
  UnstalledRate rate;
  const Gaps none;
  for (size_t index = 0; index < workers.size(); ++index)
    rate.add(unstalled_rate_of(workers[index], index < answering.size() ? answering[index] : none));
  return rate;
}

}  // namespace rackgauge
