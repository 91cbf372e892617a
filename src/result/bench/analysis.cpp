#include "result/bench/analysis.h"

#include <set>

#include "base/units.h"

namespace rackgauge {
namespace {

// A step is uneven if it carried this many times its target.
constexpr double kNoticeableExcess = 1.05;
constexpr Nanos kShortWindow = 100 * kMillisecond;
// A step has a backlog if its p99 is this many times what the link itself took, and not tiny.
constexpr double kBacklogFactor = 10;
constexpr double kNoticeableBacklog = kMillisecond;
// Far more than any run counts. The views take time for each, so a file or a server must not name millions.
constexpr size_t kMostCounters = 1000;

// How much the remark matters in a step, on a scale of the remark's own. None if it does not apply.
std::optional<double> weight_of(Remark remark, const StepResult& step) {
  if (remark == Remark::kUneven) {
    const double excess = step.ops_per_s / step.target_ops_per_s.value_or(HUGE_VAL);
    return excess > kNoticeableExcess ? std::optional(excess) : std::nullopt;
  }
  if (remark == Remark::kShortWindow)
    return step.window > 0 && step.window < kShortWindow ? std::optional(-to_seconds(step.window)) : std::nullopt;
  const std::optional<double> from_post = step.service().p99;
  if (!from_post || !step.kept_up() || step.ranks_as_lost(step.response().p99)) return std::nullopt;
  const std::optional<double> from_due = step.response().p99;
  return from_due > std::max(kBacklogFactor * *from_post, kNoticeableBacklog) ? from_due : std::nullopt;
}

std::optional<double> weight_of(Flag flag, const StepResult& step) {
  if (!step.has(flag)) return std::nullopt;
  return flag == Flag::kSaturated ? step.shortfall : -static_cast<double>(step.ops);
}

// The flag that sets how long the step was.
std::string_view length_flag(const PlanRecord& plan, const StepResult& step) {
  if (plan.iters) return "--iters";
  return plan.is_single() || step.request.role == StepRole::kConfirm ? "--duration" : "--sweep-duration";
}

std::string explain(Remark remark, const StepResult& step, std::string_view length) {
  switch (remark) {
    case Remark::kUneven:
      return fmt::format(
          "by chance, more operations fell due in the measured time than the rate implies: {} ops/s for a target of "
          "{}. A longer run evens that out.",
          format_rate(step.ops_per_s), format_rate(step.target_ops_per_s.value_or(0)));
    case Remark::kBacklog:
      return fmt::format(
          "p99 is {} from when an operation was due, but {} from when it was posted. The rest is time spent waiting to "
          "be sent, behind a stall or a full queue.",
          format_time(step.response().p99.value_or(0)), format_time(step.service().p99.value_or(0)));
    case Remark::kShortWindow:
      return fmt::format("only {} were measured, so a single interruption can decide the result. Raise {}.",
                         format_time(step.window), length);
  }
  return {};
}

std::string explain(Flag flag, const StepResult& step, std::string_view length) {
  switch (flag) {
    case Flag::kSaturated:
      return fmt::format("operations were due faster than the link carried them. At worst {}{}.",
                         describe_shortfall(step),
                         step.unsent_ops > 0 ? fmt::format(", with {} unsent", step.unsent_ops) : "");
    case Flag::kGeneratorBound:
      return "the link had room, but rackgauge's worker was too busy to send on time (over shm and tcp it also moves "
             "the bytes). Add --threads to offer more.";
    case Flag::kFewSamples:
      if (step.ops_per_s == 0)
        return fmt::format("in the worst step no operation completed, so there are no samples. Raise {}, or the rate.",
                           length);
      return fmt::format("{}, so the high percentiles only repeat the maximum. Raise {}.",
                         step.ops > 0 ? "as few as " + counted(step.ops, "operation") : "there were few operations",
                         length);
    case Flag::kOversubscribed:
      return "workers outnumber their CPUs and take turns, so the times include waiting for a CPU. Use fewer --threads "
             "or more CPUs; beside other busy programs, add --wait sleep.";
    case Flag::kSimulated:
      return "software simulated the link, so the figures say nothing about any hardware.";
    case Flag::kLossy:
      return "packets were lost, although rackgauge did not overload the link on purpose.";
    case Flag::kBusyHost:
      return "a worker waited for its CPU for over a tenth of the time.";
    case Flag::kThrottled:
      return "an end used up its CPU quota, and was paused.";
  }
  return {};
}

// Explains a flag or a remark, if any of the first `count` steps has it.
template <typename FlagOrRemark>
void add_explanation(BenchResult& run, const Named<FlagOrRemark>& topic, size_t count) {
  Explanation explanation{std::string(topic.name)};
  std::optional<double> heaviest;
  size_t worst = 0;
  for (size_t index = 0; index < count; ++index) {
    const std::optional<double> weight = weight_of(topic.value, run.started_step(index));
    if (weight) explanation.steps.push_back(index);
    if (weight > heaviest) heaviest = weight, worst = index;
  }
  if (!heaviest) return;
  const StepResult& step = run.started_step(worst);
  explanation.text = explain(topic.value, step, length_flag(run.plan, step));
  run.explanations.push_back(std::move(explanation));
}

// The best of several repeats would flatter the link. Returns how many repeats each step is one of.
std::vector<size_t> mark_typical_steps(BenchResult& run) {
  using Ranked = std::pair<double, size_t>;  // A figure, and its step.
  std::map<std::pair<uint64_t, double>, std::vector<Ranked>> by_load;
  for (size_t index = 0; const StepResult& step : run.steps) {
    const std::optional<double> figure = step.is_paced() ? step.response().p99 : if_known(step.bytes_per_s);
    by_load[{step.request.size, step.target_ops_per_s.value_or(-1)}].emplace_back(figure.value_or(-1), index++);
  }
  std::vector<size_t> repeats(run.started_steps(), 1);
  for (auto& [load, group] : by_load) {
    std::sort(group.begin(), group.end());
    for (const auto& [figure, index] : group) {
      run.steps[index].is_typical = index == group[(group.size() - 1) / 2].second;
      repeats[index] = group.size();
    }
  }
  if (run.unfinished_step) run.unfinished_step->is_typical = run.steps.empty();
  return repeats;
}

FocusStep focus_step(const BenchResult& run) {
  using Reason = FocusStep::Reason;
  if (!run.missed.empty()) return {run.missed.front().step, Reason::kMissedLimit};
  for (const Curve& curve : run.curves) {
    if (curve.missed_slo() && curve.step_count > 0) return {curve.last_step(), Reason::kMissedSlo};
  }
  for (const Curve& curve : run.curves) {
    if (const std::optional<size_t> step = curve.slo_step()) return {*step, Reason::kSlo};
    if (const std::optional<size_t> step = curve.knee_step()) return {*step, Reason::kKnee};
  }
  const auto is_candidate = [&](const StepResult& step) { return step.is_typical && !run.plan.is_yardstick(step); };
  const auto merit = [&](const StepResult& step) {
    return std::tuple(is_candidate(step), step.kept_up(), if_known(step.bytes_per_s));
  };
  const size_t best = std::ranges::max_element(run.steps, {}, merit) - run.steps.begin();
  const bool has_choice = std::ranges::count_if(run.steps, is_candidate) > 1;
  return {best, has_choice ? Reason::kHighestBandwidth : Reason::kOnlyLoad};
}

std::string summarise_focus(const BenchResult& run, const FocusStep& focus) {
  const StepResult& step = run.started_step(focus.step);
  std::string text = if_known(step.ops_per_s) ? format_rate(step.ops_per_s) + " ops/s" : "An unknown rate";
  if (if_known(step.bytes_per_s)) text += ", " + format_bandwidth(step.bytes_per_s);
  if (if_known(step.bytes_per_s) && run.plan.crosses_network == true)
    text += fmt::format(" ({})", format_bit_rate(step.bytes_per_s));
  if (const std::optional<double> p99 = step.response().p99)
    text += step.ranks_as_lost(p99) ? ", with over 1% lost" : ", with a p99 of " + format_time(*p99);
  if (focus.repeats > 1) text += fmt::format(" (the median of {} repeats)", focus.repeats);
  if (focus.reason == FocusStep::Reason::kOnlyLoad) return text;
  const bool sizes_differ =
      std::ranges::any_of(run.steps, [&](const StepResult& other) { return other.request.size != step.request.size; });
  // A curve's peak is shown beside this line, and must not seem to contradict it.
  const bool is_below_peak = run.varies_rate() && !run.curves.empty() && step.is_paced() && step.kept_up() &&
                             std::ranges::any_of(run.steps, [&](const StepResult& other) {
                               return other.is_typical && other.bytes_per_s > step.bytes_per_s;
                             });
  return fmt::format("Highest bandwidth{}{}: {}", is_below_peak ? " that was kept up" : "",
                     sizes_differ ? ", at " + format_size(step.request.size) : "", text);
}

// A key carries its base unit, so a count whose name ends in "_ns" is a time.
CounterInfo describe_count(const std::string& name, Better better) {
  const bool is_time = name.ends_with("_ns");
  std::string label = name == "cpu_ns" ? "CPU time" : name.substr(0, name.size() - (is_time ? 3 : 0));
  std::ranges::replace(label, '_', ' ');
  return {name, label, is_time ? CounterInfo::Unit::kNanoseconds : CounterInfo::Unit::kCount, better};
}

}  // namespace

CurveMarker CurveMarker::at(std::span<const StepResult> steps, size_t index) {
  const StepResult& found = steps[index];
  return {index,
          if_known(found.ops_per_s),
          found.threads > 0 ? if_known(found.ops_per_s / found.threads) : std::nullopt,
          if_known(found.bytes_per_s),
          found.target_ops_per_s,
          found.response_ns,
          found.quiet};
}

void explain_steps(BenchResult& run) {
  for (StepResult& step : run.steps) {
    step.remarks.clear();
    for (const auto& [name, remark] : kRemarks) {
      if (weight_of(remark, step)) step.remarks.push_back(remark);
    }
  }
  run.explanations.clear();
  for (const Named<Flag>& flag : kFlags) add_explanation(run, flag, run.started_steps());
  // An unfinished step gets no remarks: its window is short and uneven because it was cut.
  for (const Named<Remark>& remark : kRemarks) add_explanation(run, remark, run.steps.size());
}

void choose_focus(BenchResult& run) {
  const std::vector<size_t> repeats = mark_typical_steps(run);
  run.focus.reset();
  if (repeats.empty()) return;
  FocusStep& focus = run.focus.emplace(focus_step(run));
  focus.repeats = repeats[focus.step];
  if (focus.reason >= FocusStep::Reason::kOnlyLoad) focus.summary = summarise_focus(run, focus);
}

// An overload may have drawn on a shaper's burst in each of its turns, so an undisturbed unpaced step outranks it.
std::optional<CurveMarker> find_peak(const BenchResult& run, const Curve& curve) {
  if (!run.is_searched(curve)) return std::nullopt;
  const auto is_candidate = [&](const StepResult& step) {
    return step.request.size == curve.size && step.is_typical && if_known(step.ops_per_s);
  };
  const bool has_unpaced = std::ranges::any_of(run.steps, [&](const StepResult& step) {
    return is_candidate(step) && !step.is_paced() && !step.was_disturbed();
  });
  std::optional<size_t> best;
  for (size_t index = 0; index < run.steps.size(); ++index) {
    const StepResult& step = run.steps[index];
    if (!is_candidate(step) || (has_unpaced && step.turns > 1 && !step.kept_up())) continue;
    if (!best || step.ops_per_s > run.steps[*best].ops_per_s) best = index;
  }
  return best ? std::optional(CurveMarker::at(run.steps, *best)) : std::nullopt;
}

void describe_counters(BenchResult& run, Better of_counts) {
  run.counter_info.clear();
  for (const bool are_metrics : {false, true}) {
    std::set<std::string_view> seen;
    for (size_t index = 0; index < run.started_steps(); ++index) {
      const auto& counters = run.started_step(index).counters;
      if (!counters) continue;
      for (const CounterTotals* end : {&counters->client, &counters->server}) {
        for (const auto& [name, value] : are_metrics ? end->metrics : end->counts) {
          if (run.counter_info.size() == kMostCounters || !seen.insert(name).second) continue;
          run.counter_info.push_back(are_metrics ? CounterInfo{name, name, CounterInfo::Unit::kMetric}
                                                 : describe_count(name, of_counts));
        }
      }
    }
  }
}

bool filled_the_link(const BenchResult& result, const Curve& curve) {
  return std::ranges::any_of(result.steps, [&](const StepResult& step) {
    return step.request.size == curve.size && (!step.is_paced() || !step.kept_up());
  });
}

void analyse(BenchResult& result) {
  Curve first{.knee_reason = "the run ended early"};
  if (result.plan.slo) first.slo = {.limit = result.plan.slo, .reason = first.knee_reason};
  if (!result.curves.empty()) first = result.curves.front();
  result.knee = first.knee;
  result.knee_reason = first.knee_reason;
  result.slo = first.slo;

  result.missed.clear();
  judge_run(result);
  explain_steps(result);
  explain_latency_test(result);
  choose_focus(result);
  for (Curve& curve : result.curves) curve.peak = find_peak(result, curve);
  // Every count that we take is of a cost or of a fault.
  describe_counters(result, Better::kLower);
}

}  // namespace rackgauge
