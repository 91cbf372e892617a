#include "view/html/bench/curves.h"

#include <map>

#include "base/units.h"
#include "view/html/bench/percentiles.h"

namespace rackgauge::html {
namespace {

// Beyond this many curves, each has only its p99.
constexpr size_t kMostWithMedians = 4;
// Curves whose bandwidths lie this far apart get a log axis.
constexpr double kWideSpread = 8;

using Steps = std::vector<const SavedStep*>;

// The steps of one run and size, or the unpaced steps of a run that has only one for each size.
struct Curve {
  const SavedRun* run;
  std::string name;
  size_t colour;
  Steps joined;  // In the order of their load.
  Steps apart;   // Repeats, and the unpaced steps beside a sweep.
};

template <typename Key>
void arrange(Curve& curve, const Steps& steps, Key key_of) {
  for (const SavedStep* step : steps) (step->is_typical && key_of(*step) ? curve.joined : curve.apart).push_back(step);
  std::ranges::sort(curve.joined, {}, [&](const SavedStep* step) { return key_of(*step); });
}

std::vector<Curve> curves_of(std::span<const SavedRun> runs) {
  std::vector<Curve> curves;
  size_t next_colour = runs.size();
  for (size_t index = 0; index < runs.size(); ++index) {
    const SavedRun& run = runs[index];
    const std::string name = runs.size() > 1 ? run.name : "";
    std::map<double, Steps> by_size;
    Steps all;
    for (const SavedStep& step : run.steps) {
      by_size[step.size].push_back(&step);
      all.push_back(&step);
    }
    const auto has_one_load = [](const auto& entry) {
      return std::ranges::all_of(entry.second,
                                 [&](const SavedStep* step) { return step->target == entry.second.front()->target; });
    };
    if (std::ranges::all_of(by_size, has_one_load)) {
      arrange(curves.emplace_back(Curve{&run, name, index % kHues}), all,
              [](const SavedStep& step) { return std::optional(step.size); });
      continue;
    }
    for (const auto& [size, steps] : by_size) {
      const size_t colour = size == run.sizes.front() ? index : next_colour++;
      curves.push_back({&run, joined({name, by_size.size() > 1 ? size_text(size) : ""}, " "), colour % kHues});
      arrange(curves.back(), steps, [](const SavedStep& step) { return step.target; });
    }
  }
  return curves;
}

Point point_of(const SavedStep& step, std::optional<double> x, std::optional<double> y) {
  return {.x = x.value_or(0),
          .y = x ? y : std::nullopt,
          .note = step.label(),
          .view = step.view,
          .hollow = step.has_flag("saturated")};
}

template <typename Place>
void add_lines(Plot& plot, const Curve& curve, const Line& style, Place place) {
  for (const Steps* steps : {&curve.joined, &curve.apart}) {
    Line& line = plot.lines.emplace_back(style);
    if (steps == &curve.apart) line.stroke = "points";
    for (const SavedStep* step : *steps) line.points.push_back(place(*step));
  }
}

void add_landmarks(Plot& plot, const Curve& curve, bool with_figures, bool is_alone) {
  for (const SavedCurve& saved : curve.run->curves) {
    const std::optional<Landmark> found = saved.slo ? saved.slo : saved.knee;
    if (!found || curve.joined.empty() || curve.joined.front()->size != saved.size) continue;
    const std::string what = saved.slo ? "highest rate" : "knee";
    plot.rules.push_back({.label = with_figures ? fmt::format("{}: {} ops/s", what, format_rate(found->rate)) : what,
                          .x = found->rate * found->size,
                          .colour = is_alone ? kDark : curve.colour});
  }
}

// For each size, the value of the step that `better` prefers.
template <typename Value, typename Better>
Line line_by_size(const SavedRun& run, Line line, Value value_of, Better better) {
  std::map<double, Point> best;
  for (const SavedStep& step : run.steps) {
    const Point point = point_of(step, step.size, value_of(step));
    if (!point.y || !step.is_typical || step.size <= 0 || run.sizes.size() < 2) continue;
    Point& held = best.try_emplace(step.size, point).first->second;
    if (better(*point.y, *held.y)) held = point;
  }
  for (const auto& [size, point] : best) line.points.push_back(point);
  return line;
}

}  // namespace

std::vector<Rule> limit_rules(std::span<const SavedRun> runs) {
  std::vector<Rule> rules;
  for (const SavedRun& run : runs) {
    for (const Rule& rule : run.limit_rules()) {
      if (std::ranges::count(rules, rule.label, &Rule::label) == 0) rules.push_back(rule);
    }
  }
  return rules;
}

Plot latency_by_bandwidth(std::span<const SavedRun> runs) {
  Plot plot{.title = "Bandwidth against latency",
            .x = {"Achieved bandwidth", "B/s"},
            .y = {"Response time", "ns", true},
            .rules = limit_rules(runs)};
  const std::vector<Curve> curves = curves_of(runs);
  const bool few = curves.size() <= kMostWithMedians;
  std::vector<double> peaks;
  for (const Curve& curve : curves) {
    std::vector<std::string> statistics = {"p99"};
    if (few) statistics.emplace_back("p50");
    for (const LatencyLimit& limit : curve.run->limits) {
      if (std::ranges::count(statistics, limit.statistic) == 0) statistics.push_back(limit.statistic);
    }
    for (size_t index = 0; index < statistics.size(); ++index) {
      const std::string& statistic = statistics[index];
      const Line style{joined({curve.name, statistic}, " "), curves.size() == 1 ? index % kHues : curve.colour,
                       index == 0           ? "solid"
                       : statistic == "p50" ? "dashed"
                                            : "dotted"};
      add_lines(plot, curve, style,
                [&](const SavedStep& step) { return point_of(step, step.bandwidth, response_at(step, statistic)); });
    }
    if (curves.size() <= kHues) add_landmarks(plot, curve, few, curves.size() == 1);
    std::map<double, double> by_size;
    for (const SavedStep* step : curve.joined)
      by_size[step->size] = std::max(by_size[step->size], step->bandwidth.value_or(0));
    for (const auto& [size, peak] : by_size) peaks.push_back(peak);
  }
  std::erase(peaks, 0);
  plot.x.log = !peaks.empty() && std::ranges::max(peaks) > kWideSpread * std::ranges::min(peaks);
  plot.note =
      "Each point is a step; click one for its details. Hollow ones were saturated, and those off the lines are "
      "unpaced, repeats or unfinished.";
  return plot;
}

Plot rate_by_offer(std::span<const SavedRun> runs) {
  Plot plot{.title = "Achieved against offered rate", .x = {"Offered rate", "ops/s"}, .y = {"Achieved rate", "ops/s"}};
  for (const Curve& curve : curves_of(runs)) {
    add_lines(plot, curve, {curve.name, curve.colour}, [](const SavedStep& step) {
      return point_of(step, step.target, step.response("p99") ? std::nullopt : step.rate);
    });
  }
  return plot;
}

Plot bandwidth_by_size(std::span<const SavedRun> runs) {
  Plot plot{.title = "Highest bandwidth at each size", .x = {"Size", "B", true}, .y = {"Bandwidth", "B/s"}};
  for (size_t index = 0; index < runs.size(); ++index) {
    plot.lines.push_back(line_by_size(
        runs[index], {runs.size() > 1 ? runs[index].name : "", index % kHues},
        [](const SavedStep& step) { return step.bandwidth; }, std::greater()));
  }
  return plot;
}

Plot latency_by_size(std::span<const SavedRun> runs) {
  Plot plot{.title = "Lowest latency at each size", .x = {"Size", "B", true}, .y = {"Response time", "ns", true}};
  for (size_t index = 0; index < runs.size(); ++index) {
    for (const std::string statistic : {"p99", "p50"}) {
      const Line style{joined({runs.size() > 1 ? runs[index].name : "", statistic}, " "), index % kHues,
                       statistic == "p99" ? "solid" : "dashed"};
      plot.lines.push_back(line_by_size(
          runs[index], style, [&](const SavedStep& step) { return step.response(statistic); }, std::less()));
    }
  }
  return plot;
}

}  // namespace rackgauge::html
