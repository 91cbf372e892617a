#include "bench/explain/queued_work.h"

#include <algorithm>
#include <utility>

namespace rackgauge {

QueuedWork::End QueuedWork::End::of(const Gaps& gaps) {
  std::vector<BlamedSpan> stalls;
  Nanos longest = 0;
  for (const Span& gap : gaps.spans) {
    stalls.push_back({Cause::kClient, 0, gap});
    longest = std::max(longest, gap.length());
  }
  return {StallTimeline(std::move(stalls)), longest};
}

QueuedWork::QueuedWork(const WorkerMeasurement& worker, const Gaps& server, std::span<const Span> holds)
    : ops_(worker.sample.ops),
      quickest_(worker.latencies.service.empty() ? 0 : static_cast<Nanos>(worker.latencies.service.min())),
      ends_{End::of(worker.gaps), End::of(server)} {
  std::ranges::sort(ops_, {}, [](const SampledOp& op) { return std::pair(op.posted, op.done); });
  for (const Span& hold : holds) hold_ends_.push_back(hold.end);
  std::ranges::sort(hold_ends_);
}

// The time that the last operation posted before the gap still needed after it. That operation can also have waited for
// one more gap at each end, which is no work.
Nanos QueuedWork::queued_at(const Span& gap) const {
  const auto after = std::ranges::upper_bound(ops_, gap.start, {}, &SampledOp::posted);
  // One operation alone is no queue: it may be passing between the ends piece by piece.
  if (after - ops_.begin() < 2 || after[-2].done <= gap.start) return 0;
  const Nanos done = after[-1].done;
  // Nor is a message that the link held.
  const auto hold_end = std::ranges::upper_bound(hold_ends_, gap.start);
  if (done <= gap.end || (hold_end != hold_ends_.end() && *hold_end <= done)) return 0;
  Nanos work = done - gap.end - quickest_;
  for (const End& end : ends_) work -= std::min(static_cast<Nanos>(end.gaps.between(gap.end, done).sum()), end.longest);
  return std::max<Nanos>(work, 0);
}

std::vector<BlamedSpan> QueuedWork::take_covered_parts(std::vector<BlamedSpan>& gaps) const {
  // Less than a tenth of a gap is not worth moving its start for.
  constexpr Nanos kLeastCoveredPart = 10;
  std::vector<BlamedSpan> covered;
  for (BlamedSpan& gap : gaps) {
    const Nanos until = std::min(gap.span.start + queued_at(gap.span), gap.span.end);
    if (until - gap.span.start < gap.span.length() / kLeastCoveredPart) continue;
    covered.push_back({gap.cause, gap.worker, {std::exchange(gap.span.start, until), until}});
  }
  std::erase_if(gaps, [](const BlamedSpan& gap) { return gap.span.length() <= 0; });
  return covered;
}

}  // namespace rackgauge
