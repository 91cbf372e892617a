#include "view/html/bench/step_view.h"

#include <set>

#include "base/units.h"
#include "bench/explain/counters.h"
#include "bench/explain/tail.h"
#include "view/html/bench/curves.h"
#include "view/html/bench/percentiles.h"
#include "view/html/bench/verdict.h"

namespace rackgauge::html {
namespace {

constexpr double kUsualIntervalSeconds = 0.1;
// As a share of the step. A thinner one would not fill a pixel.
constexpr double kThinnestBand = 0.002;
constexpr size_t kMostStallRows = 8;
constexpr size_t kMostStrips = 16;
// In the order of their colours.
constexpr std::array<std::string_view, 2> kEnds = {"client", "server"};

struct SavedInterval {
  Field saved;
  double start;
  double length;
};

struct Counter {
  Field in(const Field& end) const { return is_metric ? end["metrics"][name] : end[name]; }
  bool is_time() const { return !is_metric && name.ends_with("_ns"); }

  std::string label() const {
    if (is_metric) return name;
    if (name == "cpu_ns") return "CPU time";
    std::string words = name.substr(0, name.size() - (is_time() ? 3 : 0));
    std::ranges::replace(words, '_', ' ');
    return words;
  }

  std::string name;
  bool is_metric = false;
};

std::vector<SavedInterval> intervals_of(const SavedStep& step) {
  std::vector<SavedInterval> intervals;
  const std::vector<Field> all = step.saved["intervals"].items();
  for (size_t index = 0; index < all.size(); ++index) {
    const double start = all[index]["start_s"].number().value_or(0);
    const Field end = index + 1 < all.size() ? all[index + 1]["start_s"] : step.saved["window_s"];
    const double length = all[index]["length_s"].number().value_or(end.number().value_or(0) - start);
    intervals.push_back({all[index], start, length > 0 ? length : kUsualIntervalSeconds});
  }
  return intervals;
}

template <typename Value>
Line line_of(const std::vector<SavedInterval>& intervals, Line line, Value value_of) {
  for (const SavedInterval& interval : intervals)
    line.points.push_back({interval.start + interval.length / 2, value_of(interval)});
  return line;
}

Line line_of_key(const std::vector<SavedInterval>& intervals, Line line, std::string_view key) {
  return line_of(intervals, std::move(line),
                 [&](const SavedInterval& interval) { return interval.saved[key].number(); });
}

std::optional<double> per_second(const Field& count, const SavedInterval& interval, double scale = 1) {
  return count.is_number() ? std::optional(*count.number() * scale / interval.length) : std::nullopt;
}

// Those that we know in their usual order, then any others, and then the metrics.
std::vector<Counter> counters_of(const SavedStep& step) {
  std::set<std::string> counts;
  std::set<std::string> metrics;
  for (const std::string_view end : kEnds) {
    for (const Field& each : step.saved["counters"][end].members()) {
      if (!each || each.is_number()) counts.emplace(each.key());
    }
    for (const Field& each : step.saved["counters"][end]["metrics"].members()) metrics.emplace(each.key());
  }
  std::vector<Counter> counters;
  for (const CounterFigure& known : no_counters({})) {
    if (counts.erase(known.name) > 0) counters.push_back({known.name});
  }
  for (const std::string& name : counts) counters.push_back({name});
  for (const std::string& name : metrics) counters.push_back({name, true});
  return counters;
}

void add_stalls(Plot& plot, const SavedStep& step) {
  for (const auto& [name, cause] : kCauses) {
    Line line{fmt::format("{} stall", name), static_cast<size_t>(cause), "stalls"};
    for (const Field& stall : step.saved["tail"]["stalls"].items()) {
      if (stall["cause"].text() != name) continue;
      const double start = stall["start_s"].number().value_or(0);
      const double length = stall["length_ns"].number().value_or(0);
      line.points.push_back({.x = std::min(start, *plot.x.end),
                             .y = length,
                             .note = fmt::format("{} at {}", stall["kind"].text(), format_time(start * kSecond))});
      if (length / kSecond > kThinnestBand * *plot.x.end)
        plot.bands.push_back({start, start + length / kSecond, line.colour});
    }
    plot.lines.push_back(std::move(line));
  }
}

Html charts_of(const SavedStep& step, const SavedRun& run) {
  const std::vector<SavedInterval> intervals = intervals_of(step);
  if (intervals.empty()) return {};
  Plot latency{
      .title = "Latency over time",
      .x = {"Time in the step", "s", false, std::max(intervals.back().start, 0.0) + intervals.back().length},
      .y = {"Response time", "ns", true},
      .lines = {line_of_key(intervals, {"max", kGrey}, "max_ns"), line_of_key(intervals, {"p99", kDark}, "p99_ns")},
      .rules = run.limit_rules()};
  add_stalls(latency, step);
  Html charts = draw(latency);
  const auto strip = [&](std::string title, std::string unit) {
    return Plot{
        .title = std::move(title), .x = latency.x, .y = {"", std::move(unit)}, .size = "strip", .bands = latency.bands};
  };
  Plot rate = strip("completed", "ops/s");
  rate.lines = {
      line_of(intervals, {"", kDark}, [](const SavedInterval& each) { return per_second(each.saved["ops"], each); })};
  charts += draw(rate);

  size_t strips = 0;
  for (const Counter& counter : counters_of(step)) {
    Plot plot = strip(counter.label(), counter.is_metric ? "value" : counter.is_time() ? "% of a CPU" : "/s");
    bool has_moved = false;
    for (size_t end = 0; end < kEnds.size(); ++end) {
      plot.lines.push_back(line_of(intervals, {std::string(kEnds[end]), end}, [&](const SavedInterval& interval) {
        const Field value = counter.in(interval.saved["counters"][kEnds[end]]);
        has_moved |= value.is_number() && value.number() != 0;
        return counter.is_metric ? value.number()
                                 : per_second(value, interval, counter.is_time() ? 100.0 / kSecond : 1);
      }));
    }
    if (has_moved && ++strips <= kMostStrips) charts += draw(plot);
  }
  if (strips > kMostStrips) charts += note(fmt::format("The first {} of {} counters are drawn.", kMostStrips, strips));
  return charts;
}

Html counter_tables(const SavedStep& step) {
  const double ops = step.saved["ops"].number().value_or(0);
  Table totals({"Counter", ">Client", ">per op", ">Server", ">per op"});
  std::vector<std::pair<std::string, std::string>> absent;  // Each reason, and the counters that it is given for.
  for (const Counter& counter : counters_of(step)) {
    const auto text_of = counter.is_time() ? time_text : number_text;
    std::vector<Html> cells = {counter.label()};
    std::set<std::string> reasons;
    for (const std::string_view end : kEnds) {
      const Field saved = counter.in(step.saved["counters"][end]);
      const std::optional<double> total = saved.is_number() ? saved.number() : std::nullopt;
      cells.emplace_back(text_of(total));
      cells.emplace_back(total && ops > 0 && !counter.is_metric ? text_of(*total / ops) : "");
      if (!total) reasons.insert(step.saved["counters"][end]["reasons"][counter.name].text());
    }
    if (!cells[1].empty() || !cells[3].empty()) totals.add(std::move(cells));
    reasons.erase("");
    for (const std::string& reason : reasons) {
      auto row = std::ranges::find(absent, reason, &decltype(absent)::value_type::first);
      if (row == absent.end()) row = absent.emplace(row, reason, "");
      row->second = joined({row->second, counter.label()});
    }
  }
  Html why;
  for (const auto& [reason, names] : absent) why += note(fmt::format("{}: {}.", names, reason));
  return titled("Counters of the whole step", totals.html() += folded("What was not counted, and why", why));
}

Html stall_table(const SavedStep& step) {
  Table table({"Where", "How", ">Worker", ">At", ">For"}, kMostStallRows);
  for (const Field& stall : step.saved["tail"]["stalls"].items()) {
    table.add({stall["cause"].text(), stall["kind"].text(), stall["worker"].text(),
               format_time(stall["start_s"].number().value_or(0) * kSecond), time_text(stall["length_ns"].number())});
  }
  return titled("Longest stalls", table.html());
}

}  // namespace

Html step_view(const SavedStep& step, const SavedRun& run, bool with_verdict) {
  Html view;
  if (with_verdict) {
    view = paragraph(flags_of(step));
    const Html tail = tail_of(step, "");
    const std::string reason = step.saved["reasons"]["tail"].text();
    view += tail.empty() && !reason.empty() ? note("The tail is not explained: " + reason + '.') : tail;
  }
  Html aside = draw(percentiles_of(step, run));
  aside += stall_table(step);
  aside += counter_tables(step);
  const Html charts = charts_of(step, run);
  if (charts.empty()) return view += aside;
  return view +=
         aside.empty() ? charts : markup(R"(<div class="aside"><div>{}</div><div>{}</div></div>)", charts, aside);
}

Plot latency_over_time(std::span<const SavedRun> runs) {
  Plot plot{.title = "p99 over time",
            .x = {"Time in the step", "s"},
            .y = {"p99", "ns", true},
            .size = "medium",
            .rules = limit_rules(runs),
            .note = "Of the step that each verdict is about."};
  for (size_t index = 0; index < runs.size(); ++index) {
    if (const SavedStep* const step = runs[index].focus())
      plot.lines.push_back(line_of_key(intervals_of(*step), {runs[index].name, index % kHues}, "p99_ns"));
  }
  return plot;
}

}  // namespace rackgauge::html
