#include "bench/explain/stall_timeline.h"

#include <algorithm>
#include <map>

namespace rackgauge {

StallTimeline::StallTimeline(std::vector<Tail::Stall> stalls) {
  std::ranges::sort(stalls, std::greater(), [](const Tail::Stall& stall) {
    return std::pair(stall.cause != Cause::kLink, stall.span.length());
  });
  std::map<Nanos, Tail::Stall> by_end;
  for (const Tail::Stall& stall : stalls) {
    auto next = by_end.upper_bound(stall.span.start);
    for (Nanos start = stall.span.start; start < stall.span.end; ++next) {
      const Nanos end = next == by_end.end() ? stall.span.end : std::min(stall.span.end, next->second.span.start);
      if (end > start)
        by_end.emplace_hint(next, end, Tail::Stall{stall.cause, stall.worker, {start, end, stall.span.off_cpu}});
      if (next == by_end.end()) break;
      start = next->first;
    }
  }
  Shares sum;
  for (const auto& [end, piece] : by_end) {
    pieces_.push_back(piece);
    before_.push_back(sum);
    sum[piece.cause] += static_cast<double>(piece.span.length());
  }
  before_.push_back(sum);
}

Shares StallTimeline::between(Nanos start, Nanos end) const {
  Shares time = until(end);
  std::ranges::transform(time.parts, until(start).parts, time.parts.begin(), std::minus());
  return time;
}

Shares StallTimeline::until(Nanos time) const {
  const auto piece = std::ranges::upper_bound(pieces_, time, {}, [](const Tail::Stall& each) { return each.span.end; });
  Shares sum = before_[piece - pieces_.begin()];
  if (piece != pieces_.end()) sum[piece->cause] += static_cast<double>(std::max<Nanos>(time - piece->span.start, 0));
  return sum;
}

}  // namespace rackgauge
