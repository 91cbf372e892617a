#include "view/bench_words.h"

#include "base/units.h"
#include "result/bench/knee.h"

namespace rackgauge {

std::string bandwidth_words(const BenchResult& run, double bytes_per_s) {
  return counts_bits(run) ? format_bit_rate(bytes_per_s) : format_bandwidth(bytes_per_s);
}

std::vector<std::string> load_clauses(const PlanRecord& plan) {
  std::vector<std::string> clauses;
  if (plan.depth > 0) {
    clauses.push_back(
        fmt::format("{}{} in flight{}", plan.depth > 1 ? "up to " : "", plan.depth, plan.threads > 1 ? " each" : ""));
  }
  if (plan.bytes_per_s)
    clauses.push_back("at " + (plan.crosses_network == true ? format_bit_rate : format_bandwidth)(*plan.bytes_per_s));
  if (plan.share_of_peak) clauses.push_back(fmt::format("at {} of the peak", format_percent(*plan.share_of_peak)));
  if (plan.is_paced()) clauses.push_back(plan.arrival.to_string() + " arrivals");
  if (plan.bidirectional) clauses.emplace_back("in both directions");
  if (plan.reverse) clauses.push_back(fmt::format("in reverse ({})", direction_name(RunEnd::kServer)));
  if (plan.verify) clauses.emplace_back("verified");
  return clauses;
}

std::string_view direction_name(RunEnd from) {
  return from == RunEnd::kClient ? "client -> server" : "server -> client";
}

std::string directions_words(const BenchResult& run, const StepResult& step) {
  if (step.directions.size() < 2) return {};
  std::string text;
  for (const DirectionResult& direction : step.directions) {
    const CurveMarker carried{.ops_per_s = if_known(direction.ops_per_s)};
    text +=
        fmt::format("{}{} {}", text.empty() ? "" : "; ", direction_name(direction.from), carried_words(run, carried));
    if (if_known(direction.bytes_per_s)) text += ", " + bandwidth_words(run, direction.bytes_per_s);
  }
  return text;
}

std::string quiet_share_words(const std::optional<Quiet>& quiet) {
  if (!quiet || quiet->share <= 0) return {};
  // Rounding must not claim that there was no stall, or no quiet time.
  return fmt::format("{:.0f}%", quiet->share < 1 ? std::clamp(100 * quiet->share, 1.0, 99.0) : 100.0);
}

std::string carried_words(const BenchResult& run, const CurveMarker& marker) {
  std::string text = marker.ops_per_s ? format_rate(*marker.ops_per_s) + " ops/s" : "an unknown rate";
  if (marker.ops_per_s_per_thread && marker.ops_per_s_per_thread < marker.ops_per_s)
    text += fmt::format(" ({} per thread)", format_rate(*marker.ops_per_s_per_thread));
  if (!marker.bytes_per_s) return text;
  text += ", " + format_bandwidth(*marker.bytes_per_s);
  return counts_bits(run) ? fmt::format("{} ({})", text, format_bit_rate(*marker.bytes_per_s)) : text;
}

std::string peak_words(const BenchResult& run, const Curve& curve) {
  return (filled_the_link(run, curve) ? "" : "at least ") + carried_words(run, *curve.peak);
}

std::string confidence_words(const CurveMarker& marker) {
  const std::optional<double> low = marker.ops_per_s_low;
  const std::optional<double> high = marker.ops_per_s_high;
  if (low && high) return fmt::format("90% interval {} to {} ops/s", format_rate(*low), format_rate(*high));
  if (!low && !high) return {};
  return fmt::format("90% interval {} {} ops/s", low ? "from" : "up to", format_rate(low ? *low : *high));
}

std::string focus_words(const BenchResult& run) {
  if (!run.focus) return {};
  const auto is_peak = [&](const Curve& curve) { return curve.peak_step() == run.focus->step; };
  return run.focus->repeats == 1 && std::ranges::any_of(run.curves, is_peak) ? "" : run.focus->summary;
}

std::string window_words(const StepResult& step) {
  // A file may give a rate without the count or the window that it came from.
  if (step.window == 0 || !if_known(step.bytes_per_s) || (step.ops == 0 && step.ops_per_s > 0)) return {};
  const std::string window = step.turns > 1
                                 ? fmt::format("{} turns, {:.6g} s in all", step.turns, to_seconds(step.window))
                                 : fmt::format("a window of {:.6g} s", to_seconds(step.window));
  std::string text =
      fmt::format("{} in {}: {}.", counted(step.ops, "operation"), window, format_bit_rate(step.bytes_per_s));
  if (step.worst_interval && if_known(step.worst_interval->ops_per_s) && step.intervals.size() > 1) {
    text += fmt::format(" Worst interval: {} ops/s, at {:.1f} s.", format_rate(step.worst_interval->ops_per_s),
                        to_seconds(step.worst_interval->start));
  }
  return step.lost_ops ? text + '\n' + datagram_words(step) : text;
}

std::string datagram_words(const StepResult& step) {
  if (!step.lost_ops) return {};
  const double sent = static_cast<double>(step.ops) + static_cast<double>(step.lost());
  std::string text = fmt::format("Of {:.0f} datagrams, {} were lost", sent, step.lost());
  if (step.lost() > 0) text += fmt::format(" ({})", format_percent(static_cast<double>(step.lost()) / sent));
  text +=
      fmt::format(", {} reordered and {} repeated.", step.reordered_ops.value_or(0), step.duplicate_ops.value_or(0));
  if (step.receiver_dropped_ops > 0)
    text += fmt::format(" The receiver itself dropped {} of the lost datagrams.", *step.receiver_dropped_ops);
  if (step.blackout_ns > 0)
    text += fmt::format(" The link lost everything for {} of the time.", format_percent(step.blackout_share()));
  if (step.ended_in_outage) text += " At the end nothing was answered.";
  if (step.late_ops > 0) text += fmt::format(" {} of the lost datagrams arrived too late.", *step.late_ops);
  return text;
}

std::string response_words(const StepResult& step, std::optional<double> nanoseconds) {
  if (!nanoseconds) return {};
  return step.ranks_as_lost(nanoseconds) ? "lost" : format_time(*nanoseconds);
}

OverloadTest::OverloadTest(const BenchResult& run) {
  for (const StepResult& step : run.steps) {
    const std::optional<double> median = step.quiet.value_or(Quiet()).response_ns.p50;
    if (!median || !step.is_paced()) continue;
    double& lowest = lowest_quiet_median_.try_emplace(step.request.size, *median).first->second;
    lowest = std::min(lowest, *median);
  }
}

bool OverloadTest::operator()(const StepResult& step) const {
  if (step.kept_up()) return false;
  const std::optional<double> median = step.quiet.value_or(Quiet()).response_ns.p50;
  const auto lowest = lowest_quiet_median_.find(step.request.size);
  return !step.was_disturbed() || !median || lowest == lowest_quiet_median_.end() ||
         *median > kKneeFactor * lowest->second;
}

std::vector<size_t> in_order_of_rate(const BenchResult& run, std::vector<size_t> steps) {
  std::map<uint64_t, size_t> place_of_size;
  for (const size_t index : steps) place_of_size.try_emplace(run.started_step(index).request.size, index);
  std::ranges::stable_sort(steps, {}, [&](size_t index) {
    const StepResult& step = run.started_step(index);
    return std::pair(place_of_size[step.request.size],
                     step.target_ops_per_s.value_or(run.plan.is_yardstick(step) ? 0 : HUGE_VAL));
  });
  return steps;
}

}  // namespace rackgauge
