#include "bench/explain/tail.h"

#include <map>
#include <numeric>

#include "base/units.h"

namespace rackgauge {
namespace {

constexpr size_t kStallsOfACause = 20;
constexpr size_t kSlowestOps = 10;
constexpr double kWorthAMention = 0.25;
// Both ends ran for this many usual service times, and nothing came: then the link held something.
constexpr Nanos kProofOfHolding = 20;
constexpr Nanos kLeastCoveredPart = 10;

double sum_of(const Shares& shares) { return std::reduce(shares.parts.begin(), shares.parts.end()); }

// Each moment of a worker's window, given to at most one cause.
class Timeline {
 public:
  // Where stalls overlap, an end's goes before the link's, and else the longer one.
  explicit Timeline(std::vector<Tail::Stall> stalls) {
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

  Shares between(Nanos start, Nanos end) const {
    Shares time = until(end);
    std::ranges::transform(time.parts, until(start).parts, time.parts.begin(), std::minus());
    return time;
  }

  std::span<const Tail::Stall> pieces() const { return pieces_; }

 private:
  Shares until(Nanos time) const {
    const auto piece =
        std::ranges::upper_bound(pieces_, time, {}, [](const Tail::Stall& each) { return each.span.end; });
    Shares sum = before_[piece - pieces_.begin()];
    if (piece != pieces_.end()) sum[piece->cause] += static_cast<double>(std::max<Nanos>(time - piece->span.start, 0));
    return sum;
  }

  std::vector<Tail::Stall> pieces_;
  std::vector<Shares> before_;
};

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

// How much work the link had queued at a gap: the time that the last operation posted before the gap still needed after
// it. That operation can also have waited for one more gap at each end, which is no work.
class QueuedWork {
 public:
  QueuedWork(const WorkerMeasurement& worker, const Gaps& server, std::span<const Span> holds)
      : ops_(worker.sample.ops),
        quickest_(worker.latencies.service.empty() ? 0 : static_cast<Nanos>(worker.latencies.service.min())),
        ends_{End::of(worker.gaps), End::of(server)} {
    std::ranges::sort(ops_, {}, [](const SampledOp& op) { return std::pair(op.posted, op.done); });
    for (const Span& hold : holds) hold_ends_.push_back(hold.end);
    std::ranges::sort(hold_ends_);
  }

  Nanos at(const Span& gap) const {
    const auto after = std::ranges::upper_bound(ops_, gap.start, {}, &SampledOp::posted);
    // One operation alone is no queue: it may be passing between the ends piece by piece.
    if (after - ops_.begin() < 2 || after[-2].done <= gap.start) return 0;
    const Nanos done = after[-1].done;
    // Nor is a message that the link held, and add_gaps() has dealt with the gaps beside it.
    const auto hold_end = std::ranges::upper_bound(hold_ends_, gap.start);
    if (done <= gap.end || (hold_end != hold_ends_.end() && *hold_end <= done)) return 0;
    Nanos work = done - gap.end - quickest_;
    for (const End& end : ends_)
      work -= std::min(static_cast<Nanos>(sum_of(end.gaps.between(gap.end, done))), end.longest);
    return std::max<Nanos>(work, 0);
  }

 private:
  struct End {
    static End of(const Gaps& gaps) {
      std::vector<Tail::Stall> stalls;
      add_gaps(stalls, Cause::kClient, 0, gaps.spans, {});
      return {Timeline(std::move(stalls)),
              gaps.spans.empty() ? 0 : std::ranges::max(gaps.spans, {}, &Span::length).length()};
    }

    Timeline gaps;
    Nanos longest;
  };

  std::vector<SampledOp> ops_;
  std::vector<Nanos> hold_ends_;
  Nanos quickest_;
  std::array<End, 2> ends_;
};

// While the link works off its queue, a gap at either end costs nothing. Takes those parts out, and returns them.
std::vector<Tail::Stall> take_covered_parts(std::vector<Tail::Stall>& gaps, const QueuedWork& queued) {
  std::vector<Tail::Stall> covered;
  for (Tail::Stall& gap : gaps) {
    const Nanos until = std::min(gap.span.start + queued.at(gap.span), gap.span.end);
    // A trifle is not worth moving the start of a stall for.
    if (until - gap.span.start < gap.span.length() / kLeastCoveredPart) continue;
    covered.push_back({gap.cause, gap.worker, {std::exchange(gap.span.start, until), until}});
  }
  std::erase_if(gaps, [](const Tail::Stall& gap) { return gap.span.length() <= 0; });
  return covered;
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
  std::erase_if(holds, [&, ends = Timeline(gaps_despite({}))](const Span& wait) {
    return wait.length() - sum_of(ends.between(wait.start, wait.end)) <= static_cast<double>(kProofOfHolding * service);
  });

  std::vector<Tail::Stall> stalls = gaps_despite(holds);
  const Timeline covered(take_covered_parts(stalls, QueuedWork(worker, server, holds)));
  // What every operation takes, or what lies between any two batches, is no stall.
  const Nanos usual = is_paced ? std::min(2 * service, 4 * worker.sample.mean_silence) : service;
  for (const Span& silence : is_paced ? worker.sample.silences : holds) {
    const auto hidden = static_cast<Nanos>(sum_of(covered.between(silence.start, silence.end)));
    if (silence.length() - hidden > usual)
      stalls.push_back({Cause::kLink, index, {silence.start + usual, silence.end}});
  }
  return stalls;
}

// A queue that keeps up cannot fall further behind than the stalls since it was last on time.
Shares split(const SampledOp& op, Nanos usual, Nanos median, const Timeline& timeline) {
  const auto delay = static_cast<double>(op.response() - usual);
  Shares time = timeline.between(op.due, op.done);
  // Stalls from before it was due explain only what those that it sat through do not.
  const Shares earlier = timeline.between(std::min(op.backlog_since, op.due), op.due);
  const double inherited = std::clamp(delay - sum_of(time), 0.0, sum_of(earlier));
  for (const auto& [name, cause] : kCauses)
    time[cause] += inherited > 0 ? inherited * earlier[cause] / sum_of(earlier) : 0;
  time[op.was_queued ? Cause::kLoad : Cause::kLink] += std::max(delay - sum_of(time), 0.0);
  // The median may itself be a backlog, with the same causes.
  const double scale = static_cast<double>(op.response() - median) / sum_of(time);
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
    const Timeline timeline(stalls_of(index, worker, theirs));
    tail.gap_floor = std::max({tail.gap_floor, worker.gaps.floor, theirs.floor});
    for (const Tail::Stall& piece : timeline.pieces()) {
      if (piece.span.end > 0 && piece.span.start < std::max(worker.outcome.last_completion, worker.outcome.offered_for))
        tail.stalls.push_back(
            {piece.cause, index, {std::max<Nanos>(piece.span.start, 0), piece.span.end, piece.span.off_cpu}});
    }
    keep_longest_stalls(tail.stalls);
    for (const SampledOp& op : worker.sample.ops) {
      if (op.response() < lowest) continue;
      const Shares time = split(op, usual, median, timeline);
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
  const double total = sum_of(tail.shares);
  for (double& part : tail.shares.parts) part /= total;
  return tail;
}

}  // namespace rackgauge
