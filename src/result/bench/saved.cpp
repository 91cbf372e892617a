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

void drop_if_absurd(std::optional<Percentiles>& times) {
  if (!times) return;
  auto& [min, mean, p50, p90, p99, p99_9, p99_99, p99_999, max] = *times;
  for (auto* figure : {&min, &mean, &p50, &p90, &p99, &p99_9, &p99_99, &p99_999, &max}) drop_if_absurd(*figure);
}

void clamp_times(std::initializer_list<Nanos*> times) {
  for (Nanos* time : times) *time = std::clamp<Nanos>(*time, 0, kLongestTime);
}

void complete_intervals(StepResult& step) {
  bool has_counts = false;
  for (IntervalResult& interval : step.intervals) {
    clamp_times({&interval.start, &interval.length});
    drop_if_absurd(interval.ops_per_s);
    has_counts |= interval.ops > 0;
  }
  for (size_t next = 1; IntervalResult & interval : step.intervals) {
    const Nanos end = next < step.intervals.size() ? step.intervals[next++].start : step.window;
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

void complete_counters(CounterTotals& end, uint64_t ops) {
  if (!end.per_op.empty() || ops == 0) return;
  for (const auto& [name, total] : end.counts) {
    if (total) end.per_op.emplace_back(name, *total / static_cast<double>(ops));
  }
}

void complete_step(StepResult& step) {
  clamp_times({&step.window});
  if (step.stalls) clamp_times({&step.stalls->total, &step.stalls->longest, &step.stalls->in_warmup});
  for (auto* times : {&step.response_ns, &step.service_ns, &step.lag_ns}) drop_if_absurd(*times);
  if (step.threads == 0) step.threads = step.workers.size();
  complete_rates(step);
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
  if (!marker.bytes_per_s && curve.size > 0) marker.bytes_per_s = rate * static_cast<double>(curve.size);
  if (steps.empty()) return;
  const auto distance = [&](const StepResult& step) {
    const double offered = step.target_ops_per_s.value_or(if_known(step.ops_per_s).value_or(0));
    return std::pair(step.request.size != curve.size, std::abs(offered - rate));
  };
  if (!marker.step) marker.step = std::ranges::min_element(steps, {}, distance) - steps.begin();
  if (!marker.response_ns) marker.response_ns = steps[*marker.step].response_ns;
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
  if (curve.knee) complete_marker(*curve.knee, curve, steps);
  if (curve.knee && !curve.knee->ops_per_s) curve.knee.reset();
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

}  // namespace

void complete_saved(BenchResult& result) {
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
    result.outcome_reason = "the file has none, and no limit was seen to be missed";
  }
  if (!result.focus || result.focus->step >= result.started_steps()) choose_focus(result);
  // Without findings, the tail is all that such a file says about causes.
  if (lacks_outcome && !result.explained_step && result.focus && result.focus->step < steps)
    result.explained_step = result.focus->step;
  if (result.explanations.empty()) explain_steps(result);
  if (result.counter_info.empty()) describe_counters(result, Better::kUnknown);
}

}  // namespace rackgauge
