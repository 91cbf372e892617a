// What one step of a benchmark says of its own noise. docs/reference/compare.md has the rules.
#pragma once

#include "compare/change.h"
#include "stats/distribution.h"

namespace rackgauge::compare {

// A worker that was stopped for longer is frozen, which is a fault and no noise.
inline constexpr double kLongestHostStallNs = 50e6;

// The network stack's work for one operation varies between runs, with the CPUs' clocks, caches and sibling threads.
inline constexpr double kKernelDriftNs = 10e3;
inline constexpr double kMostKernelDrift = 0.5;

// The standard deviation by the median absolute deviation, which a few stalled intervals do not move.
double robust_deviation(std::vector<double> values);

// The parts of a saved step that bear on its noise. Any may be absent.
struct StepRecord {
  double ops_per_s = 0;
  std::optional<double> target_ops_per_s;
  bool is_even = false;  // Its operations fell due at a constant pace.
  bool is_poisson = false;
  bool crosses_kernel = false;  // Each operation goes through both hosts' network stacks.
  double ops = 0;
  double window_ns = 0;
  std::optional<Distribution> response;
  std::vector<double> interval_rates;
  std::vector<double> interval_p99s;
  std::vector<double> interval_maxima;
  double host_stall_share = 0;  // Of the window, both ends together.
  double link_stall_share = 0;
  double longest_host_stall_ns = 0;
  double wake_up_ns = 0;                   // The mean wait for a CPU, once at each end.
  std::optional<double> hosts_tail_share;  // Of the slowest operations' delay.
};

// True if the step's response times are mostly a queue that grew for as long as it ran.
bool is_backlog(const StepRecord& step, bool is_flagged_saturated);

// The noise comes from the record alone, and not from the value that it is set beside.
Repeat rate_repeat(const StepRecord& step);
// `quantile` is from 0 for the minimum to 1 for the maximum, or none for the mean.
Repeat time_repeat(const StepRecord& step, std::optional<double> quantile, double value_ns);

// Figure::drift, for the rate and for a response time.
double rate_drift(const StepRecord& step);
double time_drift(const StepRecord& step);

enum class Search { kKnee, kSlo };

// For the rate that a search found at `answer`, which is one of the steps of `curve`, or null if that is not known.
Repeat search_repeat(Search search, double ops_per_s, const StepRecord* answer,
                     std::span<const StepRecord* const> curve);

}  // namespace rackgauge::compare
