#include "bench/explain/stall_timeline.h"

#include <map>

namespace rackgauge {
namespace {

// A silence is a hold if both ends ran through it for this many service times.
constexpr Nanos kProofOfHolding = 20;

void add_gaps(std::vector<BlamedSpan>& stalls, Cause cause, unsigned index, std::span<const Span> gaps,
              std::span<const Span> holds) {
  std::vector<bool> is_harmless(gaps.size());
  for (const Span& hold : holds) {
    const auto first = std::ranges::lower_bound(gaps, hold.start, {}, &Span::start);
    const auto last = std::find_if(first, gaps.end(), [&](const Span& gap) { return gap.end > hold.end; });
    const auto longest = std::ranges::max_element(first, last, {}, &Span::length);
    for (auto gap = first; gap != last; ++gap) {
      if (gap != longest) is_harmless[gap - gaps.begin()] = true;
    }
  }
  for (size_t at = 0; at < gaps.size(); ++at) {
    if (!is_harmless[at]) stalls.push_back({cause, index, gaps[at]});
  }
}

}  // namespace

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

HostStalls find_host_stalls(unsigned index, const WorkerMeasurement& worker, const Gaps& answering, Nanos service) {
  const auto gaps_despite = [&](std::span<const Span> holds) {
    std::vector<BlamedSpan> gaps;
    add_gaps(gaps, worker.at_server ? Cause::kServer : Cause::kClient, index, worker.gaps.spans, holds);
    add_gaps(gaps, worker.at_server ? Cause::kClient : Cause::kServer, index, answering.spans, holds);
    return gaps;
  };
  // An unpaced worker notes no silences, but its slow operations are in the sample.
  std::vector<Span> holds = worker.sample.silences;
  if (worker.sample.mean_silence == 0) {
    for (const SampledOp& op : worker.sample.ops) holds.push_back({op.posted, op.done});
  }
  std::erase_if(holds, [&, ends = StallTimeline(gaps_despite({}))](const Span& wait) {
    return wait.length() - ends.between(wait.start, wait.end).sum() <= static_cast<double>(kProofOfHolding * service);
  });
  return {holds, gaps_despite(holds)};
}

}  // namespace rackgauge
