#include "bench/explain/stall_timeline.h"

#include <algorithm>
#include <map>

namespace rackgauge {

StallTimeline::StallTimeline(std::vector<BlamedSpan> stalls) {
  std::ranges::sort(stalls, std::greater(), [](const BlamedSpan& stall) {
    return std::pair(stall.cause != Cause::kLink, stall.span.length());
  });
  std::map<Nanos, BlamedSpan> by_end;
  for (const BlamedSpan& stall : stalls) {
    auto next = by_end.upper_bound(stall.span.start);
    for (Nanos start = stall.span.start; start < stall.span.end; ++next) {
      const Nanos end = next == by_end.end() ? stall.span.end : std::min(stall.span.end, next->second.span.start);
      if (end > start)
        by_end.emplace_hint(next, end, BlamedSpan{stall.cause, stall.worker, {start, end, stall.span.off_cpu}});
      if (next == by_end.end()) break;
      start = next->first;
    }
  }
  CauseTimes sum;
  for (const auto& [end, piece] : by_end) {
    pieces_.push_back(piece);
    before_.push_back(sum);
    sum[piece.cause] += static_cast<double>(piece.span.length());
  }
  before_.push_back(sum);
}

CauseTimes StallTimeline::between(Nanos start, Nanos end) const {
  CauseTimes time = until(end);
  std::ranges::transform(time.parts, until(start).parts, time.parts.begin(), std::minus());
  return time;
}

CauseTimes StallTimeline::until(Nanos time) const {
  const auto piece = std::ranges::upper_bound(pieces_, time, {}, [](const BlamedSpan& each) { return each.span.end; });
  CauseTimes sum = before_[piece - pieces_.begin()];
  if (piece != pieces_.end()) sum[piece->cause] += static_cast<double>(std::max<Nanos>(time - piece->span.start, 0));
  return sum;
}

}  // namespace rackgauge
