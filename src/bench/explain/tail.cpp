#include "bench/explain/tail.h"

#include "base/units.h"
#include "bench/explain/queued_work.h"
#include "bench/explain/stall_timeline.h"

namespace rackgauge {
namespace {

constexpr size_t kStallsOfACause = 20;
constexpr size_t kSlowestOps = 10;
constexpr double kWorthAMention = 0.25;
// Both ends ran for this many usual service times, and nothing came: then the link held something.
constexpr Nanos kProofOfHolding = 20;

// A message that the link held can have waited for only one gap at each end, so the others in that time did no harm.
void add_gaps(std::vector<Tail::Stall>& stalls, Cause cause, unsigned index, std::span<const Span> gaps,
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

std::vector<Tail::Stall> stalls_of(unsigned index, const WorkerMeasurement& worker, const Gaps& server) {
  const auto service = static_cast<Nanos>(worker.latencies.service.percentile(50));
  const auto gaps_despite = [&](std::span<const Span> holds) {
    std::vector<Tail::Stall> gaps;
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

  std::vector<Tail::Stall> stalls = gaps_despite(holds);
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

// A queue that keeps up cannot fall further behind than the stalls since it was last on time.
Shares split(const SampledOp& op, Nanos on_time_at, Nanos usual, Nanos median, const StallTimeline& timeline) {
  const auto delay = static_cast<double>(op.response() - usual);
  Shares time = timeline.between(op.due, op.done);
  // Stalls from before it was due explain only what those that it sat through do not.
  const Shares earlier = timeline.between(on_time_at, op.due);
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

void keep_longest_stalls(std::vector<Tail::Stall>& stalls) {
  std::ranges::sort(stalls, std::greater(), [](const Tail::Stall& stall) { return stall.span.length(); });
  Shares seen;
  std::erase_if(stalls, [&](const Tail::Stall& stall) { return ++seen[stall.cause] > kStallsOfACause; });
}

std::string words_for(Cause cause, const Tail& tail) {
  const auto longest = std::ranges::find(tail.stalls, cause, &Tail::Stall::cause);
  const std::string where = longest == tail.stalls.end()
                                ? ""
                                : fmt::format(" (longest {}{}, at {})", cause == Cause::kLink ? "silence " : "",
                                              format_time(longest->span.length()), format_time(longest->span.start));
  if (cause == Cause::kLoad) return "more was offered than the link can carry";
  if (cause == Cause::kLink)
    return (tail.saw_server ? "the time went between the two ends"
                            : "the time went in the link or at the server, which cannot be observed") +
           where;
  return fmt::format("the {}'s worker was {}{}", name_of(kCauses, cause),
                     longest != tail.stalls.end() && longest->span.off_cpu ? "descheduled" : "interrupted", where);
}

}  // namespace

std::string Tail::verdict() const {
  const Cause first = shares.largest();
  std::string text = fmt::format("{:.0f}% of the tail: {}", 100 * shares[first], words_for(first, *this));
  Shares rest = shares;
  rest[first] = 0;
  if (const Cause second = rest.largest(); rest[second] >= kWorthAMention)
    text += fmt::format("; {:.0f}%: {}", 100 * rest[second], words_for(second, *this));
  if (!saw_server && first != Cause::kLink && rest[Cause::kLink] < kWorthAMention)
    text += "; the server cannot be observed";
  if (first == Cause::kLink && gap_floor > 0)
    text += fmt::format("; gaps of under {} were too many to keep, and count as that", format_time(gap_floor));
  return text;
}

std::optional<Tail> attribute_tail(const Latencies& step, std::span<const WorkerMeasurement> workers,
                                   const std::optional<std::vector<Gaps>>& server) {
  if (step.response.empty()) return std::nullopt;
  Tail tail{.threshold = static_cast<Nanos>(step.response.percentile(99)), .saw_server = server.has_value()};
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
    const StallTimeline timeline(stalls_of(index, worker, theirs));
    tail.gap_floor = std::max({tail.gap_floor, worker.gaps.floor, theirs.floor});
    for (const Tail::Stall& piece : timeline.pieces()) {
      if (piece.span.end > 0 && piece.span.start < std::max(worker.outcome.last_completion, worker.outcome.offered_for))
        tail.stalls.push_back(
            {piece.cause, index, {std::max<Nanos>(piece.span.start, 0), piece.span.end, piece.span.off_cpu}});
    }
    keep_longest_stalls(tail.stalls);
    const std::vector<Nanos> on_time = on_time_dues(worker.sample, usual);
    for (const SampledOp& op : worker.sample.ops) {
      if (op.response() < lowest) continue;
      const Shares time = split(op, last_on_time(op, on_time), usual, median, timeline);
      for (const auto& [name, cause] : kCauses) tail.shares[cause] += op.stands_for * time[cause];
      tail.slowest.push_back({index, op, time.largest()});
    }
  }
  tail.sampled_ops = tail.slowest.size();
  if (tail.slowest.empty()) return std::nullopt;
  std::ranges::sort(tail.slowest, std::greater(), [](const Tail::SlowOp& slow) { return slow.op.response(); });
  tail.slowest.resize(std::min(tail.slowest.size(), kSlowestOps));
  tail.slowest.shrink_to_fit();
  tail.stalls.shrink_to_fit();
  const double total = tail.shares.sum();
  for (double& part : tail.shares.parts) part /= total;
  return tail;
}

}  // namespace rackgauge
