#include "bench/explain/quiet.h"

#include "bench/explain/stall_timeline.h"
#include "stats/median.h"

namespace rackgauge {
namespace {

// Stalls that make up less of an operation's time than this leave it quiet.
constexpr double kLeastStalledPart = 0.125;
// A queue at load r works a backlog off at 1 - r times the passing time. Until an operation shows that there is one,
// the load is taken to be 75% at most, and then 95%.
constexpr double kDrainUnlessSeen = 0.25;
constexpr double kSlowestDrain = 0.05;
constexpr Nanos kLongestRoutineGap = 100 * kMicrosecond;
// A kernel that accounts for interrupts' time makes a gap of this length look like a wait for the CPU.
constexpr Nanos kUsualInterrupt = 25 * kMicrosecond;
constexpr double kLeastQuietShare = 0.05;
constexpr uint64_t kFewestQuietOps = 5;
// All five medians lie on one side of the true one with a chance of 1 in 16.
constexpr size_t kPartsForBounds = 5;

// A stall can cost more than its length, as caches are cold after it: a short one three times as much, and a long one
// a quarter and some milliseconds more. An operation that is later than that was delayed by the link.
double most_delay_from(double stalled) { return std::min(3 * stalled, 1.25 * stalled + 10 * kMillisecond); }

struct JudgedOp : TracedOp {
  bool is_traced = true;  // Else it is from the sample of slow operations, which has the rare ones that a trace misses.
  bool is_quiet = false;
};

// Judges operations in the order in which they were due.
class BacklogTracker {
 public:
  BacklogTracker(const StallTimeline& gaps, Nanos usual, const QuietOptions& options)
      : gaps_(gaps), coming_(gaps.pieces()), options_(options), last_quiet_(usual), mean_quiet_(usual) {}

  bool is_quiet(const JudgedOp& op) {
    const Nanos error = options_.clock_error;
    for (; !coming_.empty() && coming_.front().span.start < op.done + error; coming_ = coming_.subspan(1)) {
      const Span& gap = coming_.front().span;
      drain_until(std::min(gap.start, op.due));
      debt_ += options_.is_paced ? static_cast<double>(gap.length()) : 0;
      drained_until_ = last_gap_end_ = gap.end + error;
    }
    drain_until(op.due);

    const auto response = static_cast<double>(op.response());
    const double baseline = std::max(last_quiet_, mean_quiet_);
    const double delay = response - baseline;
    const double stalled = std::max(debt_, gaps_.between(op.due - error, op.done + error).sum());
    const bool is_links_delay = delay > most_delay_from(stalled);
    const bool is_touched = stalled > kLeastStalledPart * response && !is_links_delay;
    if (!op.is_traced) return !is_touched;

    backlog_is_seen_ = is_touched && delay > kLeastStalledPart * baseline;
    if (is_links_delay || (!backlog_is_seen_ && op.due >= last_gap_end_)) debt_ = 0;
    if (is_touched) return false;
    last_quiet_ = response;
    mean_quiet_ += (response - mean_quiet_) / 8;
    return true;
  }

 private:
  void drain_until(Nanos time) {
    if (time <= drained_until_) return;
    const auto passed = static_cast<double>(time - std::exchange(drained_until_, time));
    debt_ = std::max(debt_ - passed * (backlog_is_seen_ ? kSlowestDrain : kDrainUnlessSeen), 0.0);
  }

  const StallTimeline& gaps_;
  std::span<const BlamedSpan> coming_;
  QuietOptions options_;
  double last_quiet_;
  double mean_quiet_;
  double debt_ = 0;
  bool backlog_is_seen_ = false;
  Nanos drained_until_ = -kNever;
  Nanos last_gap_end_ = -kNever;
};

// A shaper's timer interrupts a worker only while the link has a queue. Taken for stalls, those interrupts would remove
// the queued operations.
bool is_routine(const Span& gap, const RoutineGaps& routine) {
  if (gap.length() >= kLongestRoutineGap) return false;
  return routine.wake_ups || (routine.network_stack && (!gap.off_cpu || gap.length() < kUsualInterrupt));
}

std::vector<JudgedOp> judge_ops(const WorkerMeasurement& worker, const Gaps& answering, const QuietOptions& options) {
  std::vector<JudgedOp> ops;
  ops.reserve(worker.trace.size() + worker.sample.ops.size());
  for (const TracedOp& op : worker.trace) ops.push_back({op});
  if (worker.trace.size() < worker.latencies.response.count()) {
    for (const SampledOp& op : worker.sample.ops) ops.push_back({{op.due, op.done}, false});
  }
  std::ranges::sort(ops, {}, [](const JudgedOp& op) { return std::pair(op.due, op.done); });

  // On a busy host even the median is a stall's.
  const Distribution& service = worker.latencies.service;
  const Nanos usual = service.empty() ? 0 : static_cast<Nanos>(service.percentile(10));
  std::vector<BlamedSpan> gaps = find_host_stalls(0, worker, answering, usual).gaps;
  std::erase_if(gaps, [&](const BlamedSpan& gap) { return is_routine(gap.span, options.routine); });
  const StallTimeline timeline(std::move(gaps));
  BacklogTracker tracker(timeline, usual, options);
  for (JudgedOp& op : ops) op.is_quiet = tracker.is_quiet(op);
  return ops;
}

// For each bucket that holds one of the operations, the share of them that is quiet.
std::vector<std::pair<uint32_t, double>> quiet_share_by_bucket(std::span<const JudgedOp> ops) {
  std::vector<std::tuple<uint32_t, bool, bool>> sorted;
  sorted.reserve(ops.size());
  for (const JudgedOp& op : ops)
    sorted.emplace_back(buckets::index_of(std::max<Nanos>(op.response(), 0)), !op.is_traced, op.is_quiet);
  std::ranges::sort(sorted);
  std::vector<std::pair<uint32_t, double>> shares;
  double count = 0;
  bool has_traced = false;
  for (const auto& [bucket, is_sampled, is_quiet] : sorted) {
    if (shares.empty() || shares.back().first != bucket) {
      shares.emplace_back(bucket, 0);
      count = 0;
      has_traced = !is_sampled;
    }
    if (is_sampled && has_traced) continue;
    shares.back().second += ((is_quiet ? 1 : 0) - shares.back().second) / ++count;
  }
  return shares;
}

// A bucket that holds none of the operations is thinned like the nearest that does.
Distribution thinned(const Distribution& whole, std::span<const JudgedOp> ops) {
  if (std::ranges::all_of(ops, &JudgedOp::is_quiet)) return whole;
  const std::vector<std::pair<uint32_t, double>> shares = quiet_share_by_bucket(ops);
  Moments moments;
  PackedCounts counts;
  size_t nearest = 0;
  double remainder = 0.5;
  PackedCounts::Reader reader(whole.packed_counts());
  while (const std::optional<Bucket> bucket = reader.next()) {
    while (nearest + 1 < shares.size() && shares[nearest].first + shares[nearest + 1].first <= 2 * bucket->index)
      ++nearest;
    double quiet = 0;
    remainder = std::modf(static_cast<double>(bucket->count) * shares[nearest].second + remainder, &quiet);
    if (quiet < 1) continue;
    counts.append({bucket->index, static_cast<uint64_t>(quiet)});
    moments.add(std::clamp(buckets::highest_value_in(bucket->index), whole.min(), whole.max()),
                static_cast<uint64_t>(quiet));
  }
  return {moments, std::move(counts)};
}

// Paced operations fall due evenly over the window. An unpaced one stands for as much of it as it took.
double quiet_share(std::span<const JudgedOp> ops, const Distribution& whole, const Distribution& quiet, bool is_paced) {
  if (ops.empty() || whole.empty()) return 0;
  if (is_paced || whole.moments().sum == 0)
    return static_cast<double>(quiet.count()) / static_cast<double>(whole.count());
  return std::min(static_cast<double>(quiet.moments().sum) / static_cast<double>(whole.moments().sum), 1.0);
}

// The longest gap or two of a window are accidents. The third longest is what a busy host does all the time.
Nanos usual_long_gap(const Gaps& gaps) {
  std::array<Span, 3> longest{};
  std::ranges::partial_sort_copy(gaps.spans, longest, std::greater(), &Span::length, &Span::length);
  return std::max<Nanos>(longest.back().length(), 0);
}

// The response times of one part of a window.
struct WindowPart {
  std::vector<double> quiet;
  std::vector<double> touched;
};

}  // namespace

QuietTime find_quiet_time(std::span<const WorkerMeasurement> workers, std::span<const Gaps> answering,
                          const QuietOptions& options) {
  QuietTime time;
  std::vector<WindowPart> parts((kPartsForBounds + options.turns - 1) / options.turns);
  for (size_t index = 0; index < workers.size(); ++index) {
    const WorkerMeasurement& worker = workers[index];
    const Gaps none;
    const Gaps& theirs = index < answering.size() ? answering[index] : none;
    time.host_delay = std::max(time.host_delay, usual_long_gap(worker.gaps) + usual_long_gap(theirs));
    const std::vector<JudgedOp> ops = judge_ops(worker, theirs, options);
    if (ops.empty()) continue;
    const Distribution quiet = thinned(worker.latencies.response, ops);
    time.response.merge(quiet);
    time.share +=
        quiet_share(ops, worker.latencies.response, quiet, options.is_paced) / static_cast<double>(workers.size());
    for (size_t at = 0; at < ops.size(); ++at) {
      WindowPart& part = parts[at * parts.size() / ops.size()];
      if (ops[at].is_traced)
        (ops[at].is_quiet ? part.quiet : part.touched).push_back(static_cast<double>(ops[at].response()));
    }
  }
  for (WindowPart& part : parts) {
    if (!part.quiet.empty()) {
      time.medians.push_back(lower_median(std::move(part.quiet)));
    } else if (!part.touched.empty()) {
      time.medians.push_back(lower_median(std::move(part.touched)));
    }
  }
  return time;
}

void QuietTime::add(const QuietTime& turn, Nanos earlier, Nanos length) {
  const double weight = static_cast<double>(length) / static_cast<double>(earlier + length);
  response.merge(turn.response);
  share = std::lerp(share, turn.share, weight);
  medians.insert(medians.end(), turn.medians.begin(), turn.medians.end());
  host_delay += std::llround(static_cast<double>(turn.host_delay - host_delay) * weight);
}

std::optional<Quiet> QuietTime::conclude() const {
  const std::optional<Percentiles> percentiles = Percentiles::of(response);
  const bool is_nearly_whole = share > 0.5;
  if (!percentiles || share < kLeastQuietShare || (response.count() < kFewestQuietOps && !is_nearly_whole))
    return std::nullopt;
  Quiet quiet{std::min(share, 1.0), response.count(), *percentiles};
  if (medians.size() < kPartsForBounds) return quiet;
  double low = percentiles->p50.value_or(0);
  double high = low;
  const auto start_of = [&](size_t part) {
    return medians.begin() + static_cast<ptrdiff_t>(medians.size() * part / kPartsForBounds);
  };
  for (size_t part = 0; part < kPartsForBounds; ++part) {
    const double median = lower_median({start_of(part), start_of(part + 1)});
    low = std::min(low, median);
    high = std::max(high, median);
  }
  quiet.median_low_ns = low;
  quiet.median_high_ns = high;
  return quiet;
}

}  // namespace rackgauge
