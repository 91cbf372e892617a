#include "view/html/bench/curves.h"

#include <map>

namespace rackgauge::html {
namespace {

// Beyond this many curves, each has only its p99.
constexpr size_t kMostWithMedians = 4;
// Curves whose bandwidths lie this far apart get a log axis.
constexpr double kWideSpread = 8;

Statistic named_statistic(std::string_view name) { return Statistic::parse(name).value(); }

using Steps = std::vector<const ShownStep*>;

// The steps of one run and size, or the unpaced steps of a run that has only one for each size.
struct StepLine {
  const ShownRun* run;
  std::string name;
  size_t colour;
  Steps joined;  // In the order of their load.
  Steps apart;   // Repeats, and the unpaced steps beside a sweep.
};

template <typename Key>
void arrange(StepLine& curve, const Steps& steps, Key key_of) {
  for (const ShownStep* step : steps)
    ((*step)->is_typical && key_of(*step) ? curve.joined : curve.apart).push_back(step);
  std::ranges::sort(curve.joined, {}, [&](const ShownStep* step) { return key_of(*step); });
}

std::vector<StepLine> step_lines(std::span<const ShownRun> runs) {
  std::vector<StepLine> curves;
  size_t next_colour = runs.size();
  for (size_t index = 0; index < runs.size(); ++index) {
    const ShownRun& run = runs[index];
    const std::string name = runs.size() > 1 ? run.name : "";
    std::map<uint64_t, Steps> by_size;
    Steps all;
    for (const ShownStep& step : run.steps) {
      by_size[step->request.size].push_back(&step);
      all.push_back(&step);
    }
    const auto has_one_load = [](const auto& entry) {
      return std::ranges::all_of(entry.second, [&](const ShownStep* step) {
        return (*step)->target_ops_per_s == entry.second.front()->result->target_ops_per_s;
      });
    };
    if (std::ranges::all_of(by_size, has_one_load)) {
      arrange(curves.emplace_back(StepLine{&run, name, index % kHues}), all,
              [](const ShownStep& step) { return std::optional(step->request.size); });
      continue;
    }
    for (const auto& [size, steps] : by_size) {
      const size_t colour = size == run.sizes.front() ? index : next_colour++;
      curves.push_back({&run, joined({name, by_size.size() > 1 ? message_size_text(size) : ""}, " "), colour % kHues});
      arrange(curves.back(), steps, [](const ShownStep& step) { return step->target_ops_per_s; });
    }
  }
  return curves;
}

Point step_point(const ShownStep& step, std::optional<double> x, std::optional<double> y) {
  return {.x = x.value_or(0),
          .y = x ? y : std::nullopt,
          .note = step.label(),
          .view = step.view,
          .hollow = !step->kept_up()};
}

template <typename Place>
void add_lines(Plot& plot, const StepLine& curve, const Line& style, Place place) {
  for (const Steps* steps : {&curve.joined, &curve.apart}) {
    Line& line = plot.lines.emplace_back(style);
    if (steps == &curve.apart) line.stroke = "points";
    for (const ShownStep* step : *steps) line.points.push_back(place(*step));
  }
}

void add_markers(Plot& plot, const StepLine& line, bool with_figures, bool is_alone) {
  for (const Curve& curve : line.run->result->curves) {
    const CurveMarker marker = curve.slo ? curve.slo->marker : curve.knee.value_or(CurveMarker());
    if (!marker.bytes_per_s || line.joined.empty() || line.joined.front()->result->request.size != curve.size) continue;
    const std::string what = curve.slo ? "highest rate" : "knee";
    plot.rules.push_back({.label = with_figures ? fmt::format("{}: {} ops/s", what, rate_text(marker.ops_per_s)) : what,
                          .x = marker.bytes_per_s,
                          .colour = is_alone ? kDark : line.colour});
  }
}

// For each size, the value of the step that `better` prefers.
template <typename Value, typename Better>
Line line_by_size(const ShownRun& run, Line line, Value value_of, Better better) {
  std::map<uint64_t, Point> best;
  for (const ShownStep& step : run.steps) {
    const Point point = step_point(step, step->request.size, value_of(step));
    if (!point.y || !step->is_typical || step->request.size == 0 || run.sizes.size() < 2) continue;
    Point& held = best.try_emplace(step->request.size, point).first->second;
    if (better(*point.y, *held.y)) held = point;
  }
  for (const auto& [size, point] : best) line.points.push_back(point);
  return line;
}

}  // namespace

Plot latency_by_bandwidth(std::span<const ShownRun> runs) {
  Plot plot{.title = "Bandwidth against latency",
            .x = {"Achieved bandwidth", "B/s"},
            .y = {"Response time", "ns", true},
            .rules = limit_rules(runs)};
  const std::vector<StepLine> curves = step_lines(runs);
  const bool few = curves.size() <= kMostWithMedians;
  std::vector<double> peaks;
  for (const StepLine& curve : curves) {
    std::vector<Statistic> statistics = {named_statistic("p99")};
    if (few) statistics.push_back(named_statistic("p50"));
    for (const Statistic& limited : curve.run->limited_statistics) {
      if (std::ranges::count(statistics, limited.name(), &Statistic::name) == 0) statistics.push_back(limited);
    }
    for (size_t index = 0; index < statistics.size(); ++index) {
      const std::string& statistic = statistics[index].name();
      const Line style{joined({curve.name, statistic}, " "), curves.size() == 1 ? index % kHues : curve.colour,
                       index == 0           ? "solid"
                       : statistic == "p50" ? "dashed"
                                            : "dotted"};
      add_lines(plot, curve, style, [&](const ShownStep& step) {
        return step_point(step, step.bandwidth(), step->response_at(statistics[index]));
      });
    }
    if (curves.size() <= kHues) add_markers(plot, curve, few, curves.size() == 1);
    std::map<uint64_t, double> by_size;
    for (const ShownStep* step : curve.joined)
      by_size[(*step)->request.size] = std::max(by_size[(*step)->request.size], step->bandwidth().value_or(0));
    for (const auto& [size, peak] : by_size) peaks.push_back(peak);
  }
  std::erase(peaks, 0);
  plot.x.log = !peaks.empty() && std::ranges::max(peaks) > kWideSpread * std::ranges::min(peaks);
  plot.note =
      "Each point is a step; click one for its details. Hollow ones were saturated, and those off the lines are "
      "unpaced, repeats or unfinished.";
  return plot;
}

Plot rate_by_offer(std::span<const ShownRun> runs) {
  Plot plot{.title = "Achieved against offered rate", .x = {"Offered rate", "ops/s"}, .y = {"Achieved rate", "ops/s"}};
  for (const StepLine& curve : step_lines(runs)) {
    add_lines(plot, curve, {curve.name, curve.colour}, [](const ShownStep& step) {
      return step_point(step, step->target_ops_per_s, step->response().p99 ? std::nullopt : step.rate());
    });
  }
  return plot;
}

Plot bandwidth_by_size(std::span<const ShownRun> runs) {
  Plot plot{.title = "Highest bandwidth at each size", .x = {"Size", "B", true}, .y = {"Bandwidth", "B/s"}};
  for (size_t index = 0; index < runs.size(); ++index) {
    plot.lines.push_back(line_by_size(
        runs[index], {runs.size() > 1 ? runs[index].name : "", index % kHues},
        [](const ShownStep& step) { return step.bandwidth(); }, std::greater()));
  }
  return plot;
}

Plot latency_by_size(std::span<const ShownRun> runs) {
  Plot plot{.title = "Lowest latency at each size", .x = {"Size", "B", true}, .y = {"Response time", "ns", true}};
  for (size_t index = 0; index < runs.size(); ++index) {
    for (const std::string statistic : {"p99", "p50"}) {
      const Line style{joined({runs.size() > 1 ? runs[index].name : "", statistic}, " "), index % kHues,
                       statistic == "p99" ? "solid" : "dashed"};
      plot.lines.push_back(line_by_size(
          runs[index], style, [&](const ShownStep& step) { return step->response_at(named_statistic(statistic)); },
          std::less()));
    }
  }
  return plot;
}

}  // namespace rackgauge::html
