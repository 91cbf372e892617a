// What the terminal and the page both say about a bench result, so that they say it alike. None of it is escaped.
#pragma once

#include "result/bench/result.h"

namespace rackgauge {

inline constexpr std::string_view kQuietMeaning =
    "the share of the time in which neither host paused a worker, and the response times in that time.";

// Networks are sold in bits, and memory in bytes.
inline bool counts_bits(const BenchResult& run) { return run.plan.crosses_network.value_or(false); }
// "16.6 Gbit/s" on a network, and else "1.93 GiB/s".
std::string bandwidth_words(const BenchResult& run, double bytes_per_s);

// "up to 128 in flight", "poisson arrivals", "in both directions": how the load was offered.
std::vector<std::string> load_clauses(const PlanRecord& plan);

// "client -> server".
std::string_view direction_name(RunEnd from);
// "client -> server 9.74k ops/s, 4.99 Mbit/s; server -> client ...". Empty unless both ends offered load.
std::string directions_words(const BenchResult& run, const StepResult& step);

// "83%". Empty if the share is not known.
std::string quiet_share_words(const std::optional<Quiet>& quiet);

// "506k ops/s, 1.93 GiB/s (16.6 Gbit/s)".
std::string carried_words(const BenchResult& run, const CurveMarker& marker);
// The same for a curve's peak, after "at least" if no step filled the link. The curve must have one.
std::string peak_words(const BenchResult& run, const Curve& curve);
// "90% interval 490k to 520k ops/s". Empty if the marker has no bounds.
std::string confidence_words(const CurveMarker& marker);

// The focus step's summary, unless a curve's peak says the same.
std::string focus_words(const BenchResult& run);

// "4000 operations in a window of 0.2 s: 9.98 Mbit/s. Worst interval: 17.4k ops/s, at 0.1 s." Empty if not known.
std::string window_words(const StepResult& step);
// "Of 10000 datagrams, 100 were lost (1.00%), 0 reordered and 0 repeated." Empty on a reliable link.
std::string datagram_words(const StepResult& step);
// A figure of the step's response times, or "lost" where that is a lost operation. Empty if it is not known.
std::string response_words(const StepResult& step, std::optional<double> nanoseconds);

// Tells which steps a chart's scale should fit: those that kept up, and those that fell short only through a host's
// stalls, since their quiet median is as flat as the knee's must be.
class OverloadTest {
 public:
  explicit OverloadTest(const BenchResult& run);
  bool operator()(const StepResult& step) const;

 private:
  std::map<uint64_t, double> lowest_quiet_median_;  // By size, of the paced steps.
};

// Whether other steps ran between two intervals that follow each other in a step.
inline bool pause_between(const IntervalResult& one, const IntervalResult& next) {
  return next.start > one.start + one.length + kMicrosecond;
}

// `steps`, which are indexes of started steps, with each size's together and in order of rate. Unpaced ones come last,
// but for a peak that the rates are shares of.
std::vector<size_t> in_order_of_rate(const BenchResult& run, std::vector<size_t> steps);

}  // namespace rackgauge
