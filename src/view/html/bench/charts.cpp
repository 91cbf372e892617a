// Percentile lines, and the charts across the steps of one or more runs.

#include "view/bench_words.h"
#include "view/html/bench/shown_run.h"

namespace rackgauge::html {
namespace {

// Beyond this many curves, each has only its p99.
constexpr size_t kMostWithMedians = 4;
// Curves whose bandwidths lie this far apart get a log axis.
constexpr double kWideSpread = 8;
constexpr double kMedianNines = 0.30103;
constexpr double kNinesApart = 0.125;
constexpr size_t kOtherSteps = 4;
// How far the axis reaches if the number of samples is not known.
constexpr double kMostNines = 6;

// The limits of all the runs, each once.
std::vector<Rule> limit_rules(std::span<const ShownRun> runs) {
  std::vector<Rule> rules;
  for (const ShownRun& run : runs) {
    for (const Rule& rule : run.limit_rules) {
      if (std::ranges::count(rules, rule.label, &Rule::label) == 0) rules.push_back(rule);
    }
  }
  return rules;
}

std::string bandwidth_unit(std::span<const ShownRun> runs) {
  return std::ranges::any_of(runs, [](const ShownRun& run) { return counts_bits(*run.result); }) ? "B/s in bits"
                                                                                                 : "B/s";
}

using Steps = std::vector<const ShownStep*>;

// The steps of one run and size, or the unpaced steps of a run that has only one for each size.
struct StepLine {
  const ShownRun* run;
  std::string name;
  size_t colour;
  Steps joined;  // In the order of their load.
  Steps apart;   // Repeats, and the unpaced steps beside a sweep.
};

void arrange(StepLine& curve, const Steps& steps, auto key_of) {
  for (const ShownStep* step : steps)
    ((*step)->is_typical && key_of(*step) ? curve.joined : curve.apart).push_back(step);
  std::ranges::sort(curve.joined, {}, [&](const ShownStep* step) { return key_of(*step); });
}

std::vector<StepLine> step_lines(std::span<const ShownRun> runs) {
  std::vector<StepLine> curves;
  size_t next_colour = runs.size();
  for (const ShownRun& run : runs) {
    std::map<uint64_t, Steps> by_size;
    Steps all;
    for (const ShownStep& step : run.steps) {
      by_size[step.size()].push_back(&step);
      all.push_back(&step);
    }
    const auto has_one_load = [](const auto& entry) {
      return std::ranges::count(entry.second, entry.second.front()->target(), &ShownStep::target) ==
             std::ssize(entry.second);
    };
    if (std::ranges::all_of(by_size, has_one_load)) {
      arrange(curves.emplace_back(StepLine{&run, run.legend, run.colour}), all,
              [](const ShownStep& step) { return std::optional(step.size()); });
      continue;
    }
    for (const auto& [size, steps] : by_size) {
      const size_t colour = size == *run.sizes.begin() ? run.colour : next_colour++;
      curves.push_back(
          {&run, joined({run.legend, by_size.size() > 1 ? message_size_text(size) : ""}, " "), colour % kHues});
      arrange(curves.back(), steps, [](const ShownStep& step) { return step.target(); });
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

void add_lines(Plot& plot, const StepLine& curve, const Line& style, auto place) {
  for (const Steps* steps : {&curve.joined, &curve.apart}) {
    Line& line = plot.lines.emplace_back(style);
    if (steps == &curve.apart) line.stroke = "points";
    for (const ShownStep* step : *steps) line.points.push_back(place(*step));
  }
}

void add_markers(Plot& plot, const StepLine& line, bool with_figures, bool is_alone) {
  for (const Curve& curve : line.run->result->curves) {
    const CurveMarker marker = curve.slo ? curve.slo->marker : curve.knee.value_or(CurveMarker());
    if (!marker.bytes_per_s || line.joined.empty() || line.joined.front()->size() != curve.size) continue;
    const std::string what = curve.slo ? "highest rate" : "knee";
    plot.rules.push_back({.label = with_figures ? fmt::format("{}: {} ops/s", what, rate_text(marker.ops_per_s)) : what,
                          .x = marker.bytes_per_s,
                          .colour = is_alone ? kDark : line.colour});
    const auto size = static_cast<double>(curve.size);
    if (marker.ops_per_s_low && marker.ops_per_s_high)
      plot.bands.push_back(
          {*marker.ops_per_s_low * size, *marker.ops_per_s_high * size, is_alone ? kGrey : line.colour});
  }
}

// For each size, the value of the step that `better` prefers.
Line line_by_size(const ShownRun& run, Line line, auto value_of, auto better) {
  std::map<uint64_t, Point> best;
  for (const ShownStep& step : run.steps) {
    const Point point = step_point(step, step.size(), value_of(step));
    if (!point.y || !step->is_typical || step.size() == 0 || run.sizes.size() < 2) continue;
    Point& held = best.try_emplace(step.size(), point).first->second;
    if (better(*point.y, *held.y)) held = point;
  }
  for (const auto& [size, point] : best) line.points.push_back(point);
  return line;
}

bool has_quiet_times(const StepLine& curve) {
  return std::ranges::any_of(curve.joined, [](const ShownStep* step) { return (*step)->quiet.has_value(); });
}

// A line for each statistic. Where there are quiet figures they get lines too, and those of the whole are faint.
void add_latency_lines(Plot& plot, const StepLine& curve, bool with_median, bool is_alone) {
  std::vector<Statistic> statistics = {Statistic::parse("p99").value()};
  if (with_median) statistics.push_back(Statistic::parse("p50").value());
  StepLine quiet = curve;
  std::erase_if(quiet.joined, [](const ShownStep* step) { return !(*step)->quiet; });
  const size_t quiet_lines = has_quiet_times(curve) ? statistics.size() : 0;
  for (const Statistic& limited : curve.run->limited_statistics) {
    if (std::ranges::count(statistics, limited.name(), &Statistic::name) == 0) statistics.push_back(limited);
  }
  // The times of a full queue would flatten the rest of a sweep.
  const bool is_paced = std::ranges::any_of(curve.joined, [](const ShownStep* step) { return (*step)->is_paced(); });
  const OverloadTest is_overload(*curve.run->result);
  const auto place = [&](const ShownStep& step, std::optional<double> time, bool is_quiet = false) {
    Point point = step_point(step, step.bandwidth(), time);
    point.outlier = (is_quiet ? is_overload(*step.result) : !step->kept_up()) || (is_paced && !step->is_paced());
    return point;
  };
  for (size_t index = 0; index < statistics.size(); ++index) {
    const std::string& statistic = statistics[index].name();
    Line style{joined({curve.name, "quiet", statistic}, " "), is_alone ? index % kHues : curve.colour,
               index == 0           ? "solid"
               : statistic == "p50" ? "dashed"
                                    : "dotted"};
    if (index < quiet_lines) {
      add_lines(plot, quiet, style, [&](const ShownStep& step) {
        return place(step, index == 0 ? step.quiet_times().p99 : step.quiet_times().p50, true);
      });
    }
    style.label = joined({curve.name, statistic}, " ");
    style.faint = index < quiet_lines;
    add_lines(plot, curve, style,
              [&](const ShownStep& step) { return place(step, step->response_at(statistics[index])); });
  }
}

// Response time against bandwidth, with each knee and limit.
Plot latency_by_bandwidth(std::span<const ShownRun> runs) {
  Plot plot{.title = "Bandwidth against latency",
            .x = {"Achieved bandwidth", bandwidth_unit(runs)},
            .y = {"Response time", "ns", true},
            .rules = limit_rules(runs)};
  const std::vector<StepLine> curves = step_lines(runs);
  const bool few = curves.size() <= kMostWithMedians;
  std::vector<double> peaks;
  for (const StepLine& curve : curves) {
    add_latency_lines(plot, curve, few, curves.size() == 1);
    if (curves.size() <= kHues) add_markers(plot, curve, few, curves.size() == 1);
    std::map<uint64_t, double> by_size;
    for (const ShownStep* step : curve.joined)
      by_size[step->size()] = std::max(by_size[step->size()], step->bandwidth().value_or(0));
    for (const auto& [size, peak] : by_size) peaks.push_back(peak);
  }
  std::erase(peaks, 0);
  plot.x.log = !peaks.empty() && std::ranges::max(peaks) > kWideSpread * std::ranges::min(peaks);
  plot.note =
      joined({std::ranges::any_of(curves, has_quiet_times)
                  ? "Quiet lines leave out the operations that a host delayed. Faint lines include every operation."
                  : "",
              plot.bands.empty() ? "" : "The shaded band is the knee's 90% interval.",
              "Each point is a step; click a point for its details. A hollow point is a saturated step, and a triangle "
              "lies above the scale. Points off the lines are unpaced, repeated or unfinished steps."},
             " ");
  return plot;
}

// For the steps that took no timestamps.
Plot rate_by_offer(std::span<const ShownRun> runs) {
  Plot plot{.title = "Achieved against offered rate", .x = {"Offered rate", "ops/s"}, .y = {"Achieved rate", "ops/s"}};
  for (const StepLine& curve : step_lines(runs)) {
    add_lines(plot, curve, {curve.name, curve.colour}, [](const ShownStep& step) {
      return step_point(step, step.target(), step->response().p99 ? std::nullopt : step.rate());
    });
  }
  return plot;
}

Plot bandwidth_by_size(std::span<const ShownRun> runs) {
  Plot plot{
      .title = "Highest bandwidth at each size", .x = {"Size", "B", true}, .y = {"Bandwidth", bandwidth_unit(runs)}};
  for (const ShownRun& run : runs)
    plot.lines.push_back(
        line_by_size(run, {run.legend, run.colour}, std::mem_fn(&ShownStep::bandwidth), std::greater()));
  return plot;
}

Plot latency_by_size(std::span<const ShownRun> runs) {
  Plot plot{.title = "Lowest latency at each size", .x = {"Size", "B", true}, .y = {"Response time", "ns", true}};
  const auto p99 = [](const ShownStep& step) { return step->response().p99; };
  const auto p50 = [](const ShownStep& step) { return step->response().p50; };
  for (const ShownRun& run : runs) {
    plot.lines.push_back(line_by_size(run, {joined({run.legend, "p99"}, " "), run.colour}, p99, std::less()));
    plot.lines.push_back(line_by_size(run, {joined({run.legend, "p50"}, " "), run.colour, "dashed"}, p50, std::less()));
  }
  return plot;
}

Plot percentile_plot(std::vector<Rule> rules) {
  return {.title = "Percentiles",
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

// One run gets lines for steps from light load to heavy. Several runs get a line each, for the focus step.
Plot percentiles_across(std::span<const ShownRun> runs) {
  Plot plot = percentile_plot(limit_rules(runs));
  if (runs.size() > 1) {
    for (const ShownRun& run : runs) {
      if (const ShownStep* const step = run.focus())
        plot.lines.push_back({run.name, run.colour, "solid", response_points(*step)});
    }
    plot.note = "The chart shows the step that each verdict is about.";
    return plot;
  }
  const ShownRun& run = runs.front();
  Steps steps;
  const bool focus_kept_up = (*run.focus())->kept_up();
  for (const ShownStep& step : run.steps) {
    const bool is_like_focus = (step.target() || !run.focus()->target()) && (step->kept_up() || !focus_kept_up);
    if ((step->is_typical && is_like_focus) || &step == run.focus()) steps.push_back(&step);
  }
  std::ranges::stable_sort(steps, {}, [](const ShownStep* step) { return std::pair(step->size(), step->target()); });
  size_t colour = 0;
  for (size_t index = 0, shown = 0; index < steps.size(); ++index) {
    const ShownStep& step = *steps[index];
    const bool is_due = index * (kOtherSteps - 1) >= shown * (steps.size() - 1);
    if (!is_due && &step != run.focus()) continue;
    shown += is_due ? 1 : 0;
    const std::string load = step.target() ? rate_text(step.target()) + "/s" : "";
    plot.lines.push_back(
        {fmt::format("{} (step {})", joined({run.sizes.size() > 1 ? message_size_text(step.size()) : "", load}, " "),
                     step.number),
         &step == run.focus() ? kDark : colour++, "solid", response_points(step)});
  }
  plot.note = fmt::format("Steps from the lightest load to the heaviest{}. The verdict is about step {}.",
                          focus_kept_up ? " that was kept up" : "", run.focus()->number);
  return plot;
}

Plot latency_over_time(std::span<const ShownRun> runs) {
  Plot plot{.title = "p99 over time",
            .x = {"Time in the step", "s"},
            .y = {"p99", "ns", true},
            .size = "medium",
            .rules = limit_rules(runs),
            .note = "The chart shows the step that each verdict is about."};
  for (const ShownRun& run : runs) {
    if (const ShownStep* const step = run.focus())
      plot.lines.push_back(over_time(*step, {run.name, run.colour}, &IntervalResult::p99_ns));
  }
  return plot;
}

}  // namespace

Line over_time(const ShownStep& step, Line line,
               const std::function<std::optional<double>(const IntervalResult&)>& value_in) {
  for (const IntervalResult* last = nullptr; const IntervalResult& interval : step->intervals) {
    if (last != nullptr && step->turns > 1 && pause_between(*last, interval))
      line.points.push_back({to_seconds(interval.start)});
    line.points.push_back({to_seconds(interval.start) + to_seconds(interval.length) / 2, value_in(interval)});
    last = &interval;
  }
  return line;
}

Plot step_percentiles(const ShownStep& step, const ShownRun& run) {
  Plot plot = percentile_plot(run.limit_rules);
  plot.y.title = "Time";
  plot.lines = {{"response", kDark, "solid", response_points(step)}};
  if (const std::optional<Quiet>& quiet = step->quiet)
    plot.lines.push_back({"quiet", 0, "solid", percentile_points(quiet->response_ns, {}, quiet->ops)});
  // Unpaced, an operation is due when it is posted, so there is only one time.
  if (!step.target()) return plot;
  plot.lines.push_back(
      {"service", 2, "dashed", percentile_points(step->service_ns, step->latencies().service, step->ops)});
  plot.lines.push_back({"lag", kGrey, "dotted", percentile_points(step->lag_ns, step->latencies().lag, step->ops)});
  plot.note =
      "Response time runs from when an operation is due until it completes. Service time runs from posted to "
      "completed, and lag from due to posted.";
  return plot;
}

Html charts_across_steps(std::span<const ShownRun> runs) {
  return columns({draw(latency_by_bandwidth(runs)), draw(percentiles_across(runs)), draw(rate_by_offer(runs)),
                  draw(bandwidth_by_size(runs)), draw(latency_by_size(runs)),
                  runs.size() > 1 ? draw(latency_over_time(runs)) : Html()});
}

}  // namespace rackgauge::html
