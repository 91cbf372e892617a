#include "bench/explain/tail.h"

#include <map>
#include <numeric>

namespace rackgauge {
namespace {

constexpr size_t kStallsOfACause = 20;
constexpr size_t kSlowestOps = 10;
// A silence is a hold if both ends ran through it for this many median service times.
constexpr Nanos kProofOfHolding = 20;

// Nanoseconds, by cause.
struct CauseTimes {
  double& operator[](Cause cause) { return parts[static_cast<size_t>(cause)]; }
  double operator[](Cause cause) const { return parts[static_cast<size_t>(cause)]; }
  double sum() const { return std::reduce(parts.begin(), parts.end()); }
  Cause largest() const { return static_cast<Cause>(std::ranges::max_element(parts) - parts.begin()); }

  std::array<double, kCauses.size()> parts{};
};

// A gap of a worker, or a silence of the link.
struct BlamedSpan {
  Cause cause;
  unsigned worker;
  Span span;
};

// Each moment of a worker's window, given to at most one cause.
class StallTimeline {
 public:
  // Where stalls overlap, the time goes to an end and not to the link, and otherwise to the longer stall.
  explicit StallTimeline(std::vector<BlamedSpan> stalls) {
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

  // The nanoseconds that each cause has in that time.
  CauseTimes between(Nanos start, Nanos end) const {
    CauseTimes time = until(end);
    std::ranges::transform(time.parts, until(start).parts, time.parts.begin(), std::minus());
    return time;
  }

  // The stalls in order of time, cut so that none overlap.
  std::span<const BlamedSpan> pieces() const { return pieces_; }

 private:
  CauseTimes until(Nanos time) const {
    const auto piece =
        std::ranges::upper_bound(pieces_, time, {}, [](const BlamedSpan& each) { return each.span.end; });
    CauseTimes sum = before_[piece - pieces_.begin()];
    if (piece != pieces_.end()) sum[piece->cause] += static_cast<double>(std::max<Nanos>(time - piece->span.start, 0));
    return sum;
  }

  std::vector<BlamedSpan> pieces_;
  std::vector<CauseTimes> before_;  // The sums before each piece, and then those of all.
};

// While the link works off its queue, a gap at either end costs nothing.
class QueuedWork {
 public:
  // `holds` are the times in which the link held a message although both ends ran.
  QueuedWork(const WorkerMeasurement& worker, const Gaps& server, std::span<const Span> holds)
      : ops_(worker.sample.ops),
        quickest_(worker.latencies.service.empty() ? 0 : static_cast<Nanos>(worker.latencies.service.min())),
        ends_{End::of(worker.gaps), End::of(server)} {
    std::ranges::sort(ops_, {}, [](const SampledOp& op) { return std::pair(op.posted, op.done); });
    for (const Span& hold : holds) hold_ends_.push_back(hold.end);
    std::ranges::sort(hold_ends_);
  }

  // Takes the parts in which the link had work out of the gaps, and returns them.
  std::vector<BlamedSpan> take_covered_parts(std::vector<BlamedSpan>& gaps) const {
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

 private:
  struct End {
    static End of(const Gaps& gaps) {
      std::vector<BlamedSpan> stalls;
      Nanos longest = 0;
      for (const Span& gap : gaps.spans) {
        stalls.push_back({Cause::kClient, 0, gap});
        longest = std::max(longest, gap.length());
      }
      return {StallTimeline(std::move(stalls)), longest};
    }

    StallTimeline gaps;
    Nanos longest;
  };

  // The time that the last operation posted before the gap still needed after it. That operation can also have waited
  // for one more gap at each end, which is no work.
  Nanos queued_at(const Span& gap) const {
    const auto after = std::ranges::upper_bound(ops_, gap.start, {}, &SampledOp::posted);
    // One operation alone is no queue: it may be passing between the ends piece by piece.
    if (after - ops_.begin() < 2 || after[-2].done <= gap.start) return 0;
    const Nanos done = after[-1].done;
    // Nor is a message that the link held.
    const auto hold_end = std::ranges::upper_bound(hold_ends_, gap.start);
    if (done <= gap.end || (hold_end != hold_ends_.end() && *hold_end <= done)) return 0;
    Nanos work = done - gap.end - quickest_;
    for (const End& end : ends_)
      work -= std::min(static_cast<Nanos>(end.gaps.between(gap.end, done).sum()), end.longest);
    return std::max<Nanos>(work, 0);
  }

  std::vector<SampledOp> ops_;  // In the order of posting.
  std::vector<Nanos> hold_ends_;
  Nanos quickest_;
  std::array<End, 2> ends_;
};

// A message that the link held can have waited for only one gap at each end, so the others in that time did no harm.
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

std::vector<BlamedSpan> find_stalls(unsigned index, const WorkerMeasurement& worker, const Gaps& server) {
  const auto service = static_cast<Nanos>(worker.latencies.service.percentile(50));
  const auto gaps_despite = [&](std::span<const Span> holds) {
    std::vector<BlamedSpan> gaps;
    add_gaps(gaps, Cause::kClient, index, worker.gaps.spans, holds);
    add_gaps(gaps, Cause::kServer, index, server.spans, holds);
    return gaps;
  };
  // An unpaced worker notes no silences, but its slow operations are in the sample.
  const bool is_paced = worker.sample.mean_silence > 0;
  std::vector<Span> holds = worker.sample.silences;
  if (!is_paced) {
    for (const SampledOp& op : worker.sample.ops) holds.push_back({op.posted, op.done});
  }
  std::erase_if(holds, [&, ends = StallTimeline(gaps_despite({}))](const Span& wait) {
    return wait.length() - ends.between(wait.start, wait.end).sum() <= static_cast<double>(kProofOfHolding * service);
  });

  std::vector<BlamedSpan> stalls = gaps_despite(holds);
  const StallTimeline covered(QueuedWork(worker, server, holds).take_covered_parts(stalls));
  // What every operation takes, or what lies between any two batches, is no stall.
  const Nanos usual = is_paced ? std::min(2 * service, 4 * worker.sample.mean_silence) : service;
  for (const Span& silence : is_paced ? worker.sample.silences : holds) {
    const auto hidden = static_cast<Nanos>(covered.between(silence.start, silence.end).sum());
    if (silence.length() - hidden > usual)
      stalls.push_back({Cause::kLink, index, {silence.start + usual, silence.end}});
  }
  return stalls;
}

// The sorted due times of the operations that took no longer than usual.
std::vector<Nanos> on_time_dues(const OpSample& sample, Nanos usual) {
  std::vector<Nanos> dues;
  for (const SampledOp& op : sample.ops) {
    if (op.response() <= usual) dues.push_back(op.due);
  }
  std::ranges::sort(dues);
  return dues;
}

// When the worker was last on time before `op`. In a deep queue the usual time already includes a backlog, so the
// stalls that caused that backlog must not be counted again for a delay beyond the usual.
Nanos last_on_time(const SampledOp& op, std::span<const Nanos> on_time) {
  const auto after = std::ranges::upper_bound(on_time, op.due);
  const Nanos since = std::min(op.backlog_since, op.due);
  return after == on_time.begin() ? since : std::max(since, after[-1]);
}

// Divides an operation's time beyond the median among the causes. A queue that keeps up cannot fall further behind
// than the stalls since it was last on time.
CauseTimes split_delay(const SampledOp& op, Nanos on_time_at, Nanos usual, Nanos median,
                       const StallTimeline& timeline) {
  const auto delay = static_cast<double>(op.response() - usual);
  CauseTimes time = timeline.between(op.due, op.done);
  // Stalls from before it was due explain only what those that it sat through do not.
  const CauseTimes earlier = timeline.between(on_time_at, op.due);
  const double inherited = std::clamp(delay - time.sum(), 0.0, earlier.sum());
  for (const auto& [name, cause] : kCauses)
    time[cause] += inherited > 0 ? inherited * earlier[cause] / earlier.sum() : 0;
  time[op.was_queued ? Cause::kLoad : Cause::kLink] += std::max(delay - time.sum(), 0.0);
  // The median may itself be a backlog, with the same causes.
  const double scale = static_cast<double>(op.response() - median) / time.sum();
  for (double& part : time.parts) part *= scale;
  return time;
}

Nanos slowest_sampled(std::span<const WorkerMeasurement> workers) {
  Nanos slowest = 0;
  for (const WorkerMeasurement& worker : workers) {
    for (const SampledOp& op : worker.sample.ops) slowest = std::max(slowest, op.response());
  }
  return slowest;
}

void add_longest_stalls(std::vector<TailStall>& stalls, const StallTimeline& timeline, Nanos window_end) {
  for (const auto& [cause, worker, span] : timeline.pieces()) {
    if (span.end <= 0 || span.start >= window_end) continue;
    const StallKind of_a_worker = span.off_cpu ? StallKind::kDescheduled : StallKind::kInterrupted;
    const Nanos start = std::max<Nanos>(span.start, 0);
    stalls.push_back(
        {cause, cause == Cause::kLink ? StallKind::kSilent : of_a_worker, worker, start, span.end - start});
  }
  std::ranges::sort(stalls, std::greater(), &TailStall::length);
  std::array<size_t, kCauses.size()> seen{};
  std::erase_if(stalls,
                [&](const TailStall& stall) { return ++seen[static_cast<size_t>(stall.cause)] > kStallsOfACause; });
}

}  // namespace

std::optional<Tail> attribute_tail(const StepHistograms& step, std::span<const WorkerMeasurement> workers,
                                   const std::optional<std::vector<Gaps>>& server) {
  if (step.response.empty()) return std::nullopt;
  Tail tail{.threshold = static_cast<Nanos>(step.response.percentile(99))};
  CauseTimes total;
  const auto median = static_cast<Nanos>(step.response.percentile(50));
  const Nanos usual = std::min(median, static_cast<Nanos>(step.service.percentile(50)));
  // A percentile is the top of its bucket, so it may lie above the operation that it stands for. And where the tail
  // is one batch, the sample may have only a quicker member of it.
  const Nanos lowest = std::max(std::min(tail.threshold - tail.threshold / 1024, slowest_sampled(workers)), median + 1);
  for (unsigned index = 0; index < workers.size(); ++index) {
    const WorkerMeasurement& worker = workers[index];
    if (worker.sample.ops.empty()) continue;
    const Gaps none;
    const Gaps& theirs = server && index < server->size() ? (*server)[index] : none;
    const StallTimeline timeline(find_stalls(index, worker, theirs));
    tail.gap_floor = std::max({tail.gap_floor, worker.gaps.floor, theirs.floor});
    add_longest_stalls(tail.stalls, timeline, std::max(worker.outcome.last_completion, worker.outcome.offered_for));
    const std::vector<Nanos> on_time = on_time_dues(worker.sample, usual);
    for (const SampledOp& op : worker.sample.ops) {
      if (op.response() < lowest) continue;
      const CauseTimes time = split_delay(op, last_on_time(op, on_time), usual, median, timeline);
      for (const auto& [name, cause] : kCauses) total[cause] += op.weight * time[cause];
      tail.slowest.push_back({index, op.due, op.response(), std::max<Nanos>(op.posted - op.due, 0), time.largest()});
    }
  }
  tail.sampled_ops = tail.slowest.size();
  if (tail.slowest.empty()) return std::nullopt;
  std::ranges::sort(tail.slowest, std::greater(), &SlowOp::response);
  tail.slowest.resize(std::min(tail.slowest.size(), kSlowestOps));
  tail.slowest.shrink_to_fit();
  tail.stalls.shrink_to_fit();
  const auto share = [&](Cause cause) { return total[cause] / total.sum(); };
  tail.shares = {share(Cause::kClient), share(Cause::kServer), share(Cause::kLink), share(Cause::kLoad)};
  if (!server) {
    tail.shares.server.reset();
    tail.reasons = {{"server", "the server cannot be observed, so what it took is in the link's share"}};
  }
  tail.verdict = describe_tail(tail);
  return tail;
}

}  // namespace rackgauge
