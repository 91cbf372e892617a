// complete_saved(): the only code that knows what a saved bench result may lack or get wrong.
#include "result/bench/analysis.h"
#include "stats/interval_series.h"

namespace rackgauge {
namespace {

// Far above any rate or time, and low enough that sums and products of them stay in range.
constexpr double kLargestFigure = 1e30;
constexpr Nanos kLongestTime = Nanos{1} << 60;

void drop_if_absurd(std::optional<double>& figure) {
  if (figure && (std::isnan(*figure) || *figure < 0 || *figure > kLargestFigure)) figure.reset();
  if (figure && *figure < 1 / kLargestFigure) figure = 0;
}

void drop_if_absurd(double& rate) {
  std::optional<double> figure = rate;
  drop_if_absurd(figure);
  rate = figure.value_or(kUnknownRate);
}

void drop_if_absurd(Percentiles& times) {
  auto& [min, mean, p50, p90, p99, p99_9, p99_99, p99_999, max] = times;
  for (auto* figure : {&min, &mean, &p50, &p90, &p99, &p99_9, &p99_99, &p99_999, &max}) drop_if_absurd(*figure);
}

void drop_if_absurd(std::optional<Percentiles>& times) {
  if (times) drop_if_absurd(*times);
}

void drop_absurd_bounds(std::optional<double>& low, std::optional<double>& high) {
  drop_if_absurd(low);
  drop_if_absurd(high);
  if (low && high && *low > *high) low = high = std::nullopt;
}

// The views show a share of 0 as unknown.
void drop_if_absurd(std::optional<Quiet>& quiet) {
  if (!quiet) return;
  if (std::isnan(quiet->share) || quiet->share < 0 || quiet->share > 1) quiet->share = 0;
  drop_if_absurd(quiet->response_ns);
  drop_absurd_bounds(quiet->median_low_ns, quiet->median_high_ns);
  if (quiet->response_ns == Percentiles()) quiet.reset();
}

void clamp_times(std::initializer_list<Nanos*> times) {
  for (Nanos* time : times) *time = std::clamp<Nanos>(*time, 0, kLongestTime);
}

void complete_intervals(StepResult& step) {
  if (step.worst_interval) drop_if_absurd(step.worst_interval->ops_per_s);
  bool has_counts = false;
  for (IntervalResult& interval : step.intervals) {
    clamp_times({&interval.start, &interval.length});
    drop_if_absurd(interval.ops_per_s);
    has_counts |= interval.ops > 0;
  }
  for (size_t next = 1; IntervalResult & interval : step.intervals) {
    const Nanos end = next < step.intervals.size() ? step.intervals[next++].start : step.window;
    // The next interval of a step in turns starts after a pause.
    if (interval.length == 0 && step.turns > 1) interval.length = step.window / std::ssize(step.intervals);
    if (interval.length == 0)
      interval.length = end > interval.start ? end - interval.start : IntervalSeries::kBaseLength;
    if (has_counts && !if_known(interval.ops_per_s))
      interval.ops_per_s = static_cast<double>(interval.ops) / to_seconds(interval.length);
  }
}

void complete_rates(StepResult& step) {
  for (double* rate : {&step.ops_per_s, &step.bytes_per_s, &step.offered_rate, &step.shortfall}) drop_if_absurd(*rate);
  drop_if_absurd(step.target_ops_per_s);
  if (!if_known(step.ops_per_s) && step.ops > 0 && step.window > 0)
    step.ops_per_s = static_cast<double>(step.ops) / to_seconds(step.window);
  if (!if_known(step.bytes_per_s) && step.request.size > 0)
    step.bytes_per_s = step.ops_per_s * static_cast<double>(step.request.size);
  step.shortfall = if_known(step.shortfall).value_or(0);
  step.offered_rate = if_known(step.offered_rate).value_or(0);
  // Releases that store the rate per thread store these two as well.
  if (!step.target_ops_per_s || step.request.rate) return;
  step.request.rate = step.offered_rate = *step.target_ops_per_s / std::max(step.threads, 1U);
  if (step.ops_per_s < *step.target_ops_per_s) step.shortfall = 1 - step.ops_per_s / *step.target_ops_per_s;
}

// Earlier releases gave only each worker's figures. Percentiles do not add up, so only a lone worker's are kept.
std::vector<DirectionResult> directions_of_workers(const std::vector<WorkerResult>& workers) {
  std::vector<DirectionResult> directions;
  for (const auto& [name, end] : kRunEnds) {
    DirectionResult sum{.from = end, .ops_per_s = 0};
    size_t count = 0;
    for (const WorkerResult& worker : workers) {
      if (worker.end != end) continue;
      sum.ops += worker.ops;
      sum.ops_per_s += worker.ops_per_s;
      sum.response_ns = ++count == 1 ? worker.response_ns : std::nullopt;
    }
    if (count > 0) directions.push_back(sum);
  }
  return directions.size() > 1 ? directions : std::vector<DirectionResult>();
}

void complete_directions(StepResult& step) {
  std::vector<DirectionResult>& directions = step.directions;
  if (directions.empty()) directions = directions_of_workers(step.workers);
  std::ranges::stable_sort(directions, {}, &DirectionResult::from);
  directions.erase(std::ranges::unique(directions, {}, &DirectionResult::from).begin(), directions.end());
  for (DirectionResult& direction : directions) {
    drop_if_absurd(direction.ops_per_s);
    drop_if_absurd(direction.bytes_per_s);
    drop_if_absurd(direction.response_ns);
    if (!if_known(direction.ops_per_s) && direction.ops > 0 && step.window > 0)
      direction.ops_per_s = static_cast<double>(direction.ops) / to_seconds(step.window);
    if (!if_known(direction.bytes_per_s) && step.request.size > 0)
      direction.bytes_per_s = direction.ops_per_s * static_cast<double>(step.request.size);
  }
}

void complete_counters(CounterTotals& end, uint64_t ops) {
  if (!end.per_op.empty() || ops == 0) return;
  for (const auto& [name, total] : end.counts) {
    if (total) end.per_op.emplace_back(name, *total / static_cast<double>(ops));
  }
}

void complete_step(StepResult& step) {
  for (auto* rate : {&step.unstalled_ops_per_s, &step.least_overloaded_ops_per_s}) drop_if_absurd(*rate);
  clamp_times({&step.window});
  if (step.stalls) clamp_times({&step.stalls->total, &step.stalls->longest, &step.stalls->in_warmup});
  for (auto* times : {&step.response_ns, &step.service_ns, &step.lag_ns}) drop_if_absurd(*times);
  drop_if_absurd(step.quiet);
  if (step.host_delay) clamp_times({&*step.host_delay});
  if (step.health) {
    for (EndHealth* end : {&step.health->client, &step.health->server}) drop_if_absurd(end->working);
  }
  for (WorkerResult& worker : step.workers) {
    drop_if_absurd(worker.ops_per_s);
    drop_if_absurd(worker.response_ns);
  }
  step.turns = std::max<uint64_t>(step.turns, 1);
  if (step.threads == 0) step.threads = step.workers.size();
  complete_rates(step);
  complete_directions(step);
  complete_intervals(step);
  if (step.counters) {
    complete_counters(step.counters->client, step.ops);
    complete_counters(step.counters->server, step.ops);
  }
  if (!step.tail) return;
  TailShares& shares = step.tail->shares;
  for (auto* share : {&shares.client, &shares.server, &shares.link, &shares.load}) drop_if_absurd(*share);
  if (step.tail->verdict.empty() && shares[shares.largest()] > 0) step.tail->verdict = describe_tail(*step.tail);
}

// A marker that does not name its step gets the one that was offered the nearest rate.
void complete_marker(CurveMarker& marker, const Curve& curve, std::span<const StepResult> steps) {
  drop_if_absurd(marker.ops_per_s);
  if (marker.step >= steps.size()) marker.step.reset();
  if (marker.step && !marker.ops_per_s) marker = CurveMarker::at(steps, *marker.step);
  if (!marker.ops_per_s) return void(marker = {});
  const double rate = *marker.ops_per_s;
  drop_if_absurd(marker.bytes_per_s);
  drop_if_absurd(marker.ops_per_s_per_thread);
  drop_if_absurd(marker.response_ns);
  drop_if_absurd(marker.quiet);
  drop_absurd_bounds(marker.ops_per_s_low, marker.ops_per_s_high);
  if (!marker.bytes_per_s && curve.size > 0) marker.bytes_per_s = rate * static_cast<double>(curve.size);
  if (steps.empty()) return;
  const auto distance = [&](const StepResult& step) {
    const double offered = step.target_ops_per_s.value_or(if_known(step.ops_per_s).value_or(0));
    return std::pair(step.request.size != curve.size, std::abs(offered - rate));
  };
  if (!marker.step) marker.step = std::ranges::min_element(steps, {}, distance) - steps.begin();
  if (!marker.response_ns) marker.response_ns = steps[*marker.step].response_ns;
  if (!marker.quiet) marker.quiet = steps[*marker.step].quiet;
}

void complete_curve(Curve& curve, const BenchResult& run) {
  const std::vector<StepResult>& steps = run.steps;
  if (curve.size == 0 && !steps.empty()) curve.size = steps.front().request.size;
  if (curve.step_count == 0 || curve.first_step >= steps.size() || curve.step_count > steps.size() - curve.first_step) {
    curve.first_step = curve.step_count = 0;
    for (size_t index = 0; index < steps.size(); ++index) {
      if (steps[index].request.size != curve.size || steps[index].request.pass > 0) continue;
      if (curve.step_count == 0) curve.first_step = index;
      curve.step_count = index + 1 - curve.first_step;
    }
  }
  for (std::optional<CurveMarker>* marker : {&curve.knee, &curve.peak}) {
    if (*marker) complete_marker(**marker, curve, steps);
    if (*marker && !(*marker)->ops_per_s) marker->reset();
  }
  if (!curve.slo) return;
  complete_marker(curve.slo->marker, curve, steps);
  if (!curve.slo->limit) curve.slo->limit = run.plan.slo;
}

void complete_curves(BenchResult& run) {
  if (!run.plan.slo && run.slo) run.plan.slo = run.slo->limit;
  // A run that ended early has an `slo` without a rate too, though its search never gave an answer.
  const bool has_slo = run.slo && (run.slo->marker.ops_per_s || run.status == Status::kOk);
  if (run.curves.empty() && (run.knee || has_slo))
    run.curves.push_back({.knee = run.knee, .knee_reason = run.knee_reason, .slo = has_slo ? run.slo : std::nullopt});
  for (Curve& curve : run.curves) complete_curve(curve, run);
  if (!run.curves.empty()) run.knee = run.curves.front().knee;
  if (run.slo) run.slo = run.curves.empty() ? SloResult{{}, run.slo->limit, run.slo->reason} : run.curves.front().slo;
}

void complete_plan(PlanRecord& plan) {
  drop_if_absurd(plan.bytes_per_s);
  drop_if_absurd(plan.share_of_peak);
  // In the releases that did not store it, every other transport crossed a network.
  if (plan.crosses_network || plan.transport.empty()) return;
  plan.crosses_network = plan.transport != "shm" && plan.transport != "null";
}

}  // namespace

void complete_saved(BenchResult& result) {
  complete_plan(result.plan);
  for (StepResult& step : result.steps) complete_step(step);
  if (result.unfinished_step) complete_step(*result.unfinished_step);
  complete_curves(result);

  const size_t steps = result.steps.size();
  std::erase_if(result.missed, [&](const Miss& miss) { return miss.step >= steps; });
  for (Miss& miss : result.missed) {
    if (miss.message.empty()) miss.message = describe_miss(result, miss);
  }
  if (result.explained_step >= steps) result.explained_step.reset();

  // A listed miss always gets its outcome, and a run that did not end never keeps a pass.
  const bool lacks_outcome = result.outcome
                                 ? result.outcome == Outcome::kPass && result.status != Status::kOk
                                 : !result.missed.empty() || (result.outcome_reason.empty() && result.findings.empty());
  if (lacks_outcome) {
    static_cast<Judgement&>(result) = {};
    judge_run(result);
  }
  // Such a file may lack the stalls, losses and unsent operations that would stand against a pass.
  if (lacks_outcome && result.outcome == Outcome::kPass) {
    result.outcome.reset();
    result.outcome_reason = "the file records no outcome, and no missed limit";
  }
  if (!result.focus || result.focus->step >= result.started_steps()) choose_focus(result);
  for (Curve& curve : result.curves) {
    if (!curve.peak) curve.peak = find_peak(result, curve);
  }
  // Without findings, the tail is all that such a file says about causes.
  if (lacks_outcome && !result.explained_step && result.focus && result.focus->step < steps)
    result.explained_step = result.focus->step;
  if (result.explanations.empty()) explain_steps(result);
  if (result.counter_info.empty()) describe_counters(result, Better::kUnknown);
}

}  // namespace rackgauge
