#include "view/html/bench/step_view.h"

#include <set>

#include "base/units.h"
#include "view/html/bench/percentiles.h"
#include "view/html/bench/verdict.h"

namespace rackgauge::html {
namespace {

// As a share of the step. A thinner one would not fill a pixel.
constexpr double kThinnestBand = 0.002;
constexpr size_t kMostStallRows = 8;
constexpr size_t kMostStrips = 16;

// A point in the middle of each interval.
Line over_time(const ShownStep& step, Line line,
               const std::function<std::optional<double>(const IntervalResult&)>& value_in) {
  for (const IntervalResult& interval : step->intervals)
    line.points.push_back({to_seconds(interval.start) + to_seconds(interval.length) / 2, value_in(interval)});
  return line;
}

void add_stalls(Plot& plot, const Tail& tail, double end) {
  for (const auto& [name, cause] : kCauses) {
    Line line{fmt::format("{} stall", name), static_cast<size_t>(cause), "stalls"};
    for (const TailStall& stall : tail.stalls) {
      if (stall.cause != cause) continue;
      const double start = to_seconds(stall.start);
      const double length = to_seconds(stall.length);
      line.points.push_back({.x = std::min(start, end),
                             .y = stall.length,
                             .note = fmt::format("{} at {}", stall.kind ? name_of(kStallKinds, *stall.kind) : "stalled",
                                                 format_time(stall.start))});
      if (length > kThinnestBand * end) plot.bands.push_back({start, start + length, line.colour});
    }
    plot.lines.push_back(std::move(line));
  }
}

// A count as a rate, a time as a percentage of one CPU, and a metric as it is.
Line counter_line(const ShownStep& step, const CounterInfo& counter, RunEnd end) {
  const Line style{std::string(name_of(kRunEnds, end)), static_cast<size_t>(end)};
  return over_time(step, style, [&](const IntervalResult& interval) -> std::optional<double> {
    if (!interval.counters) return std::nullopt;
    const std::optional<double> value =
        (end == RunEnd::kClient ? interval.counters->client : interval.counters->server).value(counter);
    if (!value || counter.is_metric()) return value;
    return *value * (counter.is_time() ? 100.0 / kSecond : 1) / to_seconds(interval.length);
  });
}

Html time_charts(const ShownStep& step, const ShownRun& run) {
  if (step->intervals.empty()) return {};
  const double end = to_seconds(step->intervals.back().start + step->intervals.back().length);
  Plot latency{.title = "Latency over time",
               .x = {"Time in the step", "s", false, end},
               .y = {"Response time", "ns", true},
               .lines = {over_time(step, {"max", kGrey}, &IntervalResult::max_ns),
                         over_time(step, {"p99", kDark}, &IntervalResult::p99_ns)},
               .rules = run.limit_rules};
  if (step->tail) add_stalls(latency, *step->tail, end);
  Html charts = draw(latency);
  const auto strip = [&](std::string title, std::string unit, std::vector<Line> lines) {
    return draw({.title = std::move(title),
                 .x = latency.x,
                 .y = {"", std::move(unit)},
                 .size = "strip",
                 .lines = std::move(lines),
                 .bands = latency.bands});
  };
  charts += strip("completed", "ops/s",
                  {over_time(step, {"", kDark}, [](const IntervalResult& each) { return if_known(each.ops_per_s); })});

  size_t strips = 0;
  const auto has_moved = [](const Line& line) {
    return std::ranges::any_of(line.points, [](const Point& point) { return point.y.value_or(0) != 0; });
  };
  for (const CounterInfo& counter : run->counter_info) {
    std::vector lines = {counter_line(step, counter, RunEnd::kClient), counter_line(step, counter, RunEnd::kServer)};
    if (std::ranges::none_of(lines, has_moved) || ++strips > kMostStrips) continue;
    charts += strip(counter.label,
                    counter.is_metric() ? "value"
                    : counter.is_time() ? "% of a CPU"
                                        : "/s",
                    std::move(lines));
  }
  if (strips > kMostStrips) charts += note(fmt::format("The first {} of {} counters are drawn.", kMostStrips, strips));
  return charts;
}

Html counter_tables(const ShownStep& step, const ShownRun& run) {
  if (!step->counters) return {};
  Table totals({"Counter", ">Client", ">per op", ">Server", ">per op"});
  Dictionary<std::string> absent;  // Each reason, and the counters that it is given for.
  for (const CounterInfo& counter : run->counter_info) {
    const auto text_of = counter.is_time() ? time_text : number_text;
    std::vector<Html> cells = {counter.label};
    std::set<std::string_view> reasons;
    for (const CounterTotals* end : {&step->counters->client, &step->counters->server}) {
      cells.emplace_back(text_of(end->value(counter)));
      cells.emplace_back(text_of(end->value_per_op(counter)));
      reasons.insert(end->reason(counter));
    }
    if (!cells[1].empty() || !cells[3].empty()) totals.add(std::move(cells));
    reasons.erase("");
    for (const std::string_view reason : reasons) {
      auto row = std::ranges::find(absent, reason, &decltype(absent)::value_type::first);
      if (row == absent.end()) row = absent.emplace(row, reason, "");
      row->second = joined({row->second, counter.label});
    }
  }
  Html why;
  for (const auto& [reason, names] : absent) why += note(fmt::format("{}: {}.", names, reason));
  return titled("Counters of the whole step", totals.html() += folded("What was not counted, and why", why));
}

Html stall_table(const Tail& tail) {
  Table table({"Where", "How", ">Worker", ">At", ">For"}, kMostStallRows);
  for (const TailStall& stall : tail.stalls) {
    table.add({name_of(kCauses, stall.cause), stall.kind ? name_of(kStallKinds, *stall.kind) : "",
               stall.worker ? Html(*stall.worker) : Html(), format_time(stall.start), format_time(stall.length)});
  }
  return titled("Longest stalls", table.html());
}

}  // namespace

Html step_view(const ShownStep& step, const ShownRun& run, bool with_verdict) {
  Html view;
  if (with_verdict) {
    view = paragraph(flag_tags(step));
    const Html tail = tail_paragraph(step, "");
    const std::string& reason = step->reasons.tail;
    view += tail.empty() && !reason.empty() ? note("The tail is not explained: " + reason + '.') : tail;
  }
  Html aside = draw(step_percentiles(step, run));
  if (step->tail) aside += stall_table(*step->tail);
  aside += counter_tables(step, run);
  const Html charts = time_charts(step, run);
  if (charts.empty()) return view += aside;
  return view +=
         aside.empty() ? charts : markup(R"(<div class="aside"><div>{}</div><div>{}</div></div>)", charts, aside);
}

Plot latency_over_time(std::span<const ShownRun> runs) {
  Plot plot{.title = "p99 over time",
            .x = {"Time in the step", "s"},
            .y = {"p99", "ns", true},
            .size = "medium",
            .rules = limit_rules(runs),
            .note = "Of the step that each verdict is about."};
  for (size_t index = 0; index < runs.size(); ++index) {
    if (const ShownStep* const step = runs[index].focus())
      plot.lines.push_back(over_time(*step, {runs[index].name, index % kHues}, &IntervalResult::p99_ns));
  }
  return plot;
}

}  // namespace rackgauge::html
