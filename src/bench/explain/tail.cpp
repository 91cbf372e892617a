#include "bench/explain/tail.h"

#include "bench/culprits/tail_culprits.h"
#include "bench/explain/link_parts.h"

namespace rackgauge {
namespace {

constexpr size_t kStallsOfACause = 20;
constexpr size_t kSlowestOps = 10;

// While the link works off its queue, a gap at either end costs nothing.
class QueuedWork {
 public:
  // `holds` are the times in which the link held a message although both ends ran.
  QueuedWork(const WorkerMeasurement& worker, const Gaps& answering, std::span<const Span> holds)
      : ops_(worker.sample.ops),
        quickest_(worker.latencies.service.empty() ? 0 : static_cast<Nanos>(worker.latencies.service.min())),
        ends_{End::of(worker.gaps), End::of(answering)} {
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

std::vector<BlamedSpan> find_stalls(unsigned index, const WorkerMeasurement& worker, const Gaps& answering) {
  const auto service = static_cast<Nanos>(worker.latencies.service.percentile(50));
  auto [holds, stalls] = find_host_stalls(index, worker, answering, service);
  const bool is_paced = worker.sample.mean_silence > 0;
  const StallTimeline covered(QueuedWork(worker, answering, holds).take_covered_parts(stalls));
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

// Whether an operation took about the usual time although it sat through gaps of over twice its delay. Such gaps were
// harmless or usual, as when a timer paces every operation, and so do not show where the delay came from.
bool is_jitter(double delay, Nanos usual, const CauseTimes& stalls) {
  constexpr double kSlightDelay = 0.01;
  return delay < kSlightDelay * static_cast<double>(usual) &&
         stalls[Cause::kClient] + stalls[Cause::kServer] > 2 * delay;
}

// Divides an operation's time beyond the median among the causes. A queue that keeps up cannot fall further behind
// than the stalls since it was last on time.
CauseTimes split_delay(const SampledOp& op, Nanos on_time_at, Nanos usual, Nanos median, const StallTimeline& timeline,
                       TailCulprits& culprits) {
  const auto delay = static_cast<double>(op.response() - usual);
  const Cause otherwise = op.was_queued ? Cause::kLoad : Cause::kLink;
  CauseTimes time = timeline.between(op.due, op.done);
  if (is_jitter(delay, usual, time)) {
    CauseTimes unexplained;
    unexplained[otherwise] = static_cast<double>(op.response() - median);
    return unexplained;
  }
  // Stalls from before it was due explain only what those that it sat through do not.
  const CauseTimes earlier = timeline.between(on_time_at, op.due);
  const double inherited = std::clamp(delay - time.sum(), 0.0, earlier.sum());
  for (const auto& [name, cause] : kCauses)
    time[cause] += inherited > 0 ? inherited * earlier[cause] / earlier.sum() : 0;
  time[otherwise] += std::max(delay - time.sum(), 0.0);
  // The median may itself be a backlog, with the same causes.
  const double scale = static_cast<double>(op.response() - median) / time.sum();
  for (double& part : time.parts) part *= scale;
  culprits.charge(op.due, op.done, op.weight * scale);
  if (inherited > 0) culprits.charge(on_time_at, op.due, op.weight * scale * inherited / earlier.sum());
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
                                   const std::optional<std::vector<Gaps>>& answering, const StepCulprits& culprits,
                                   Nanos window) {
  if (step.response.empty()) return std::nullopt;
  Tail tail{.threshold = static_cast<Nanos>(step.response.percentile(99))};
  CauseTimes total;
  LinkPartsFinder link_parts;
  TailCulprits blamed(culprits);
  const auto median = static_cast<Nanos>(step.response.percentile(50));
  const Nanos usual = std::min(median, static_cast<Nanos>(step.service.percentile(50)));
  // A percentile is the top of its bucket, so it may lie above the operation that it stands for. And where the tail
  // is one batch, the sample may have only a quicker member of it.
  const Nanos lowest = std::max(std::min(tail.threshold - tail.threshold / 1024, slowest_sampled(workers)), median + 1);
  for (unsigned index = 0; index < workers.size(); ++index) {
    const WorkerMeasurement& worker = workers[index];
    if (worker.sample.ops.empty()) continue;
    const Gaps none;
    const Gaps& theirs = answering && index < answering->size() ? (*answering)[index] : none;
    const StallTimeline timeline(find_stalls(index, worker, theirs));
    link_parts.add_worker(worker, timeline);
    tail.gap_floor = std::max({tail.gap_floor, worker.gaps.floor, theirs.floor});
    add_longest_stalls(tail.stalls, timeline, std::max(worker.outcome.last_completion, worker.outcome.offered_for));
    const std::vector<Nanos> on_time = on_time_dues(worker.sample, usual);
    for (const SampledOp& op : worker.sample.ops) {
      if (op.response() < lowest) continue;
      const CauseTimes time = split_delay(op, last_on_time(op, on_time), usual, median, timeline, blamed);
      for (const auto& [name, cause] : kCauses) total[cause] += op.weight * time[cause];
      tail.slowest.push_back({index, op.due, op.response(), std::max<Nanos>(op.posted - op.due, 0), time.largest()});
    }
    blamed.end_worker(index, timeline);
  }
  tail.sampled_ops = tail.slowest.size();
  if (tail.slowest.empty()) return std::nullopt;
  std::ranges::sort(tail.slowest, std::greater(), &SlowOp::response);
  tail.slowest.resize(std::min(tail.slowest.size(), kSlowestOps));
  tail.slowest.shrink_to_fit();
  tail.stalls.shrink_to_fit();
  const auto share = [&](Cause cause) { return total[cause] / total.sum(); };
  tail.shares = {share(Cause::kClient), share(Cause::kServer), share(Cause::kLink), share(Cause::kLoad)};
  if (!answering) {
    tail.shares.server.reset();
    tail.reasons = {{"server", "the server cannot be observed, so its time is counted in the link's share"}};
  }
  link_parts.conclude(step.service, tail);
  blamed.conclude(total.sum(), window, tail);
  tail.verdict = describe_tail(tail);
  return tail;
}

}  // namespace rackgauge
