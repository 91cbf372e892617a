#include "compare/noise.h"

#include <numeric>

#include "result/bench/knee.h"

namespace rackgauge::compare {
namespace {

constexpr double kMedian = 0.5;
// A median is given the benefit of the doubt down to this quantile, since whole runs shift by about that much.
constexpr double kLowerQuartile = 0.25;
// How many standard deviations count as noise.
constexpr double kSigmas = 2;
// A percentile that rests on no more than this many operations proves nothing.
constexpr double kStrayOps = 3;
// The share of operations that the hosts delay, as a multiple of the share of time for which they stalled. A paced
// stall also delays the backlog behind it, and only the longest stalls are saved.
constexpr double kPacedReach = 8;
constexpr double kUnpacedReach = 2;
// Stalls that cost more than this are no longer a passing disturbance.
constexpr double kMostExcusedNs = 25e6;
constexpr double kMostExcusedRateLoss = 0.5;
constexpr double kMostRateLoss = 0.9;
// What deep idle states and cold caches may add to every operation of a run.
constexpr double kColdCpuNs = 100e3;
constexpr double kSearchResolution = 0.03;

double time_at(const Distribution& times, double quantile) {
  return static_cast<double>(times.percentile(100 * std::clamp(quantile, 0.0, 1.0)));
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double standard_deviation(std::span<const double> values) {
  if (values.size() < 2) return 0;
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

bool kept_up(const StepRecord& step) {
  constexpr double kEnough = 0.99;
  return step.target_ops_per_s && step.ops_per_s >= kEnough * *step.target_ops_per_s;
}

// 1 unless most of the tail went to the link or the load, and then less.
double hosts_part(const StepRecord& step) { return std::clamp(2 * step.hosts_tail_share.value_or(1), 0.0, 1.0); }

// The share of the rate that the hosts' stalls cost. A stall that a full queue bridged cost nothing, so this is also
// bounded by how far the step fell below its own usual pace.
double rate_lost_to_hosts(const StepRecord& step) {
  const std::vector<double>& rates = step.interval_rates;
  double uneven = 0;
  if (!rates.empty()) {
    // A paced worker makes up for a stall as fast as the link lets it.
    const double usual = step.target_ops_per_s ? std::ranges::max(rates) : median_of(rates);
    if (usual > 0) uneven = 1 - mean_of(rates) / usual;
  }
  if (step.target_ops_per_s) {
    uneven = std::min(uneven, 1 - step.ops_per_s / *step.target_ops_per_s);
  } else if (step.response) {
    uneven = std::max(uneven, 1 - time_at(*step.response, kMedian) / step.response->mean());
  }
  const double lost = std::min(step.host_stall_share * hosts_part(step), uneven - step.link_stall_share);
  return lost > 0 ? std::min(lost, kMostRateLoss) : 0;
}

std::optional<double> time_scatter(const StepRecord& step, double quantile, double value_ns) {
  constexpr double kIntervalQuantile = 0.99;
  std::optional<double> scatter;
  if (step.response) {
    const double middle = quantile < kIntervalQuantile ? quantile : kMedian;
    scatter = time_at(*step.response, (1 + middle) / 2) - time_at(*step.response, middle / 2);
  }
  const std::vector<double>& intervals = quantile > kIntervalQuantile ? step.interval_maxima : step.interval_p99s;
  if (quantile < kIntervalQuantile || intervals.empty()) return scatter;
  const double measured = step.response ? time_at(*step.response, quantile) : value_ns;
  return std::max(
      {scatter.value_or(0), std::ranges::max(intervals) - measured, kSigmas * standard_deviation(intervals)});
}

// The median that the step would have had on idle hosts, at best.
std::optional<double> calm_median(const StepRecord& step) {
  if (!step.response) return std::nullopt;
  const double median = time_at(*step.response, kMedian);
  return median - time_repeat(step, kMedian, median).allowance;
}

// Whether a step that a search turned down would have done on idle hosts.
bool was_spoilt_by_hosts(Search search, const StepRecord& step, double lowest_median) {
  if (search == Search::kSlo && hosts_part(step) < 1) return false;
  if (const std::optional<double> median = calm_median(step)) return *median <= kKneeFactor * lowest_median;
  return step.ops_per_s + rate_repeat(step).allowance >= (1 - kSearchResolution) * *step.target_ops_per_s;
}

}  // namespace

double robust_deviation(std::vector<double> values) {
  constexpr double kToNormal = 1.4826;
  const double median = median_of(values);
  for (double& value : values) value = std::abs(value - median);
  return kToNormal * median_of(std::move(values));
}

bool is_backlog(const StepRecord& step, bool is_flagged_saturated) {
  // Falling 1% short all along makes the median wait 0.5% of the window. A stall at its end hardly moves the median.
  constexpr double kLastingBacklog = 0.0025;
  if (!step.response) return is_flagged_saturated;
  // A step that fell short is not flagged if a buffer took all that was offered.
  const bool fell_short = is_flagged_saturated || (step.is_even && step.target_ops_per_s && !kept_up(step));
  return fell_short && time_at(*step.response, kMedian) > kLastingBacklog * step.window_ns;
}

Repeat rate_repeat(const StepRecord& step) {
  const double rate = step.ops_per_s;
  if (rate <= 0) return {rate};
  const double lost = rate_lost_to_hosts(step);
  Repeat repeat{rate, rate / (1 - lost) - rate, rate / (1 - std::min(lost, kMostExcusedRateLoss)) - rate};
  if (step.target_ops_per_s && step.is_poisson && step.ops >= 1) {
    // Two runs with different seeds offer counts whose difference has twice the variance of each.
    repeat.scatter = kSigmas * rate * std::sqrt(2 / step.ops);
  } else if (!step.interval_rates.empty()) {
    repeat.scatter = kept_up(step) ? 0 : kSigmas * robust_deviation(step.interval_rates);
  }
  if (repeat.scatter) repeat.scatter = std::min(*repeat.scatter, kMostRateLoss * rate);
  return repeat;
}

Repeat time_repeat(const StepRecord& step, std::optional<double> quantile, double value_ns) {
  const double rank = quantile.value_or(kMedian);
  Repeat repeat{.value = value_ns, .scatter = time_scatter(step, rank, value_ns)};
  if (!step.response || value_ns <= 0) return repeat;
  const Distribution& times = *step.response;
  const auto count = static_cast<double>(times.count());

  // First by sampling error: the true quantile may be as low as this rank of the sample.
  double low_rank = rank - kSigmas * std::sqrt(rank * (1 - rank) / count) - kStrayOps / count;
  if (rank == 1) low_rank = 1;
  if (rank <= kMedian) low_rank = std::min(low_rank, kLowerQuartile);
  const double by_chance = time_at(times, rank) - time_at(times, low_rank);

  // Then by the hosts: without the operations that they delayed, which are at worst the slowest, the rank is lower
  // still. An operation waits for at most about one stall at each end.
  const double delayed = std::min(1.0, (step.target_ops_per_s ? kPacedReach : kUnpacedReach) * step.host_stall_share);
  const double longest_stall =
      rank == 1 ? step.longest_host_stall_ns : std::min(step.longest_host_stall_ns, kLongestHostStallNs);
  const double longest_wait = 2 * longest_stall * (rank > kMedian ? hosts_part(step) : 1);
  double by_hosts = time_at(times, low_rank) - time_at(times, low_rank * (1 - delayed));
  if (!quantile) by_hosts += std::max(0.0, times.mean() - time_at(times, kMedian)) * hosts_part(step);
  by_hosts = rank == 1 ? longest_wait : std::min(by_hosts, longest_wait);

  // The quickest operation waited for no CPU, so a calm run is not much quicker than it. A logarithm is taken of what
  // is left, which must therefore stay well above zero.
  const double quickest = std::min(value_ns, static_cast<double>(times.min()));
  const double most = value_ns - std::max(quickest / 4, quickest - kColdCpuNs);
  repeat.allowance = std::min(by_chance + by_hosts + step.wake_up_ns, most);
  repeat.excused = std::min({repeat.allowance, longest_wait + step.wake_up_ns, kMostExcusedNs});
  return repeat;
}

double time_drift(const StepRecord& step) {
  if (!step.crosses_kernel || !step.response) return 0;
  return std::min(kKernelDriftNs / time_at(*step.response, kMedian), kMostKernelDrift);
}

// With a fixed number of operations in flight, the rate is inverse to their response time.
double rate_drift(const StepRecord& step) {
  const double slower = step.target_ops_per_s ? 0 : time_drift(step);
  return slower / (1 + slower);
}

Repeat search_repeat(Search search, double ops_per_s, const StepRecord* answer,
                     std::span<const StepRecord* const> curve) {
  Repeat repeat{ops_per_s};
  if (answer == nullptr || !answer->target_ops_per_s) return repeat;
  repeat.scatter = kSearchResolution * ops_per_s + (answer->is_poisson ? rate_repeat(*answer).scatter.value_or(0) : 0);
  const StepRecord* next = nullptr;
  double most_carried = 0;
  double lowest_median = HUGE_VAL;
  for (const StepRecord* step : curve) {
    // A sweep overloads the link on a schedule. A search for a limit may never come near its peak.
    if (step->target_ops_per_s || search == Search::kSlo) most_carried = std::max(most_carried, step->ops_per_s);
    if (!step->target_ops_per_s) continue;
    if (step->response) lowest_median = std::min(lowest_median, time_at(*step->response, kMedian));
    const bool is_above = *step->target_ops_per_s > *answer->target_ops_per_s;
    if (is_above && (next == nullptr || *step->target_ops_per_s < *next->target_ops_per_s)) next = step;
  }
  // One spoilt step sends a search downwards for good, so the truth may be anything that the link carried.
  if (next != nullptr && was_spoilt_by_hosts(search, *next, lowest_median)) {
    repeat.allowance = std::max(0.0, most_carried - answer->ops_per_s);
    repeat.excused = std::clamp(ops_per_s * kMostExcusedRateLoss / (1 - kMostExcusedRateLoss), 0.0, repeat.allowance);
  }
  return repeat;
}

}  // namespace rackgauge::compare
