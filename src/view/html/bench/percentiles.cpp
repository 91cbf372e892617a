#include "view/html/bench/percentiles.h"

#include <cmath>

namespace rackgauge::html {
namespace {

constexpr double kMedianNines = 0.30103;
constexpr double kNinesApart = 0.125;
constexpr size_t kOtherSteps = 4;
// How far the axis reaches if the number of samples is not known.
constexpr double kMostNines = 6;

Plot empty_plot(std::string title, std::vector<Rule> rules) {
  return {.title = std::move(title),
          .x = {"Percentile", "nines"},
          .y = {"Response time", "ns", true},
          .rules = std::move(rules)};
}

// The line ends in the maximum, where the samples run out: 1,000 of them reach to p99.9.
std::vector<Point> percentile_points(const std::optional<Percentiles>& stored, const Distribution& histogram,
                                     uint64_t ops) {
  const Percentiles times = stored.value_or(Percentiles());
  const uint64_t samples = histogram.empty() ? ops : histogram.count();
  const double last = samples > 0 ? std::log10(samples) : kMostNines;
  const std::optional<double> max = times.max;
  std::vector<Point> points;
  if (!histogram.empty()) {
    for (size_t index = 0; static_cast<double>(index) * kNinesApart < last; ++index) {
      // The median takes the place of the point nearest to it.
      const double nines = index == 2 ? std::min(kMedianNines, last) : static_cast<double>(index) * kNinesApart;
      const auto value = static_cast<double>(histogram.percentile(index == 2 ? 50 : 100 - std::pow(10, 2 - nines)));
      points.push_back({nines, std::min(value, max.value_or(value))});
    }
  } else {
    points = {{0, times.min},   {kMedianNines, times.p50}, {1, times.p90},    {2, times.p99},
              {3, times.p99_9}, {4, times.p99_99},         {5, times.p99_999}};
    std::erase_if(points, [&](const Point& point) { return !point.y || point.x >= last; });
  }
  if (max) points.push_back({.x = last, .y = max, .note = "max"});
  return points;
}

std::vector<Point> response_points(const ShownStep& step) {
  return percentile_points(step->response_ns, step->latencies().response, step->ops);
}

}  // namespace

Plot step_percentiles(const ShownStep& step, const ShownRun& run) {
  Plot plot = empty_plot("Percentiles", run.limit_rules);
  plot.y.title = "Time";
  plot.lines = {{"response", kDark, "solid", response_points(step)}};
  // Unpaced, an operation is due when it is posted, so there is only one time.
  if (!step->target_ops_per_s) return plot;
  plot.lines.push_back(
      {"service", 4, "dashed", percentile_points(step->service_ns, step->latencies().service, step->ops)});
  plot.lines.push_back({"lag", kGrey, "dotted", percentile_points(step->lag_ns, step->latencies().lag, step->ops)});
  plot.note = "Response runs from due to completed, service from posted to completed, and lag from due to posted.";
  return plot;
}

Plot percentiles_across(std::span<const ShownRun> runs) {
  Plot plot = empty_plot("Percentiles", limit_rules(runs));
  if (runs.size() > 1) {
    for (size_t index = 0; index < runs.size(); ++index) {
      if (const ShownStep* const step = runs[index].focus())
        plot.lines.push_back({runs[index].name, index % kHues, "solid", response_points(*step)});
    }
    plot.note = "Of the step that each verdict is about.";
    return plot;
  }
  const ShownRun& run = runs.front();
  std::vector<const ShownStep*> steps;
  for (const ShownStep& step : run.steps) {
    if ((step->is_typical && (step->target_ops_per_s || !run.focus()->result->is_paced())) || &step == run.focus())
      steps.push_back(&step);
  }
  std::ranges::stable_sort(
      steps, {}, [](const ShownStep* step) { return std::pair((*step)->request.size, (*step)->target_ops_per_s); });
  size_t colour = 0;
  for (size_t index = 0, shown = 0; index < steps.size(); ++index) {
    const ShownStep& step = *steps[index];
    const bool is_due = index * (kOtherSteps - 1) >= shown * (steps.size() - 1);
    if (!is_due && &step != run.focus()) continue;
    shown += is_due ? 1 : 0;
    const std::string load = step->target_ops_per_s ? rate_text(step->target_ops_per_s) + "/s" : "";
    plot.lines.push_back(
        {fmt::format("{} (step {})",
                     joined({run.sizes.size() > 1 ? message_size_text(step->request.size) : "", load}, " "),
                     step.number),
         &step == run.focus() ? kDark : colour++, "solid", response_points(step)});
  }
  plot.note = "Steps from the lightest load to the heaviest. The black one is that of the verdict.";
  return plot;
}

}  // namespace rackgauge::html
