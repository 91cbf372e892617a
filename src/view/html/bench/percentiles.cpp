#include "view/html/bench/percentiles.h"

#include <cmath>

#include "stats/hdr_decoding.h"
#include "stats/statistic.h"
#include "view/html/bench/curves.h"

namespace rackgauge::html {
namespace {

constexpr double kMedianNines = 0.30103;
constexpr double kNinesApart = 0.125;
constexpr size_t kOtherSteps = 4;
constexpr auto kSavedNines = std::to_array<std::pair<const char*, double>>(
    {{"min", 0}, {"p50", kMedianNines}, {"p90", 1}, {"p99", 2}, {"p99.9", 3}, {"p99.99", 4}, {"p99.999", 5}});

Plot empty_plot(std::string title, std::vector<Rule> rules) {
  return {.title = std::move(title),
          .x = {"Percentile", "nines"},
          .y = {"Response time", "ns", true},
          .rules = std::move(rules)};
}

// It ends in the maximum, where the samples run out: 1,000 of them reach to p99.9.
std::vector<Point> points_of(const SavedStep& step, std::string_view time) {
  const Field summary = step.saved[time];
  const std::optional<Distribution> histogram = decode_hdr(step.saved["histograms"][time].text());
  const double samples = histogram ? static_cast<double>(histogram->count()) : step.saved["ops"].number().value_or(0);
  const double last = samples >= 1 ? std::log10(samples) : kSavedNines.back().second + 1;
  const std::optional<double> max = summary["max"].number();
  std::vector<Point> points;
  if (histogram) {
    for (size_t index = 0; static_cast<double>(index) * kNinesApart < last; ++index) {
      // The median takes the place of the point nearest to it.
      const double nines = index == 2 ? std::min(kMedianNines, last) : static_cast<double>(index) * kNinesApart;
      const auto value = static_cast<double>(histogram->percentile(index == 2 ? 50 : 100 - std::pow(10, 2 - nines)));
      points.push_back({nines, std::min(value, max.value_or(value))});
    }
  } else {
    for (const auto& [name, nines] : kSavedNines) {
      if (summary[name] && nines < last) points.push_back({nines, summary[name].number()});
    }
  }
  if (max) points.push_back({.x = last, .y = max, .note = "max"});
  return points;
}

}  // namespace

std::optional<double> response_at(const SavedStep& step, const std::string& statistic) {
  if (const std::optional<double> saved = step.response(statistic)) return saved;
  const std::optional<Distribution> histogram = decode_hdr(step.saved["histograms"]["response_ns"].text());
  const std::optional<Statistic> wanted = Statistic::parse(statistic);
  return histogram && wanted ? std::optional(wanted->of(*histogram)) : std::nullopt;
}

Plot percentiles_of(const SavedStep& step, const SavedRun& run) {
  Plot plot = empty_plot("Percentiles", run.limit_rules());
  plot.y.title = "Time";
  plot.lines = {{"response", kDark, "solid", points_of(step, "response_ns")}};
  // Unpaced, an operation is due when it is posted, so there is only one time.
  if (!step.target) return plot;
  plot.lines.push_back({"service", 4, "dashed", points_of(step, "service_ns")});
  plot.lines.push_back({"lag", kGrey, "dotted", points_of(step, "lag_ns")});
  plot.note = "Response runs from due to completed, service from posted to completed, and lag from due to posted.";
  return plot;
}

Plot percentiles_across(std::span<const SavedRun> runs) {
  Plot plot = empty_plot("Percentiles", limit_rules(runs));
  if (runs.size() > 1) {
    for (size_t index = 0; index < runs.size(); ++index) {
      if (const SavedStep* const step = runs[index].focus())
        plot.lines.push_back({runs[index].name, index % kHues, "solid", points_of(*step, "response_ns")});
    }
    plot.note = "Of the step that each verdict is about.";
    return plot;
  }
  const SavedRun& run = runs.front();
  std::vector<const SavedStep*> steps;
  for (const SavedStep& step : run.steps) {
    if ((step.is_typical && (step.target || !run.focus()->target)) || &step == run.focus()) steps.push_back(&step);
  }
  std::ranges::stable_sort(steps, {}, [](const SavedStep* step) { return std::pair(step->size, step->target); });
  size_t colour = 0;
  for (size_t index = 0, shown = 0; index < steps.size(); ++index) {
    const SavedStep& step = *steps[index];
    const bool is_due = index * (kOtherSteps - 1) >= shown * (steps.size() - 1);
    if (!is_due && &step != run.focus()) continue;
    shown += is_due ? 1 : 0;
    const std::string load = step.target ? rate_text(step.target) + "/s" : "";
    plot.lines.push_back(
        {fmt::format("{} (step {})", joined({run.sizes.size() > 1 ? size_text(step.size) : "", load}, " "),
                     step.number),
         &step == run.focus() ? kDark : colour++, "solid", points_of(step, "response_ns")});
  }
  plot.note = "Steps from the lightest load to the heaviest. The black one is that of the verdict.";
  return plot;
}

}  // namespace rackgauge::html
