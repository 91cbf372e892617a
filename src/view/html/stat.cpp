
#include "view/text/stat.h"

#include "view/html/downsampler.h"
#include "view/html/sections.h"
#include "view/text/print.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostFigures = 6;
constexpr size_t kMostCharts = 24;

std::string value_text(const StatFigure& figure) {
  return figure.unit == "ns" ? time_text(figure.value) : with_unit(number_text(figure.value), figure.unit);
}

Html figure_table(const std::vector<StatFigure>& figures) {
  Table table({"*Name", ">Value", ">Spread", ">Counted for", "*Notes"});
  std::map<std::string, std::vector<std::string>> missing;  // By the reason.
  for (const StatFigure& figure : figures) {
    if (!figure.value) {
      const Unavailable why = figure.unavailable.value_or(Unavailable());
      missing[joined({why.reason, why.remedy}, "; ")].push_back(figure.name);
      continue;
    }
    Html notes = figure.attention == true ? tag(Tone::kCaution, "past its threshold") : Html();
    if (figure.scaled) notes += tag(Tone::kPlain, "scaled");
    notes += figure.note;
    table.add({figure.name, value_text(figure), figure.spread ? fmt::format("±{:.2f}%", 100 * *figure.spread) : "",
               percent_text(figure.running_share), notes});
  }
  Html all = table.html();
  for (const auto& [reason, names] : missing)
    all += note(joined({joined(names) + " could not be counted", reason}, ": "));
  return all;
}

Html cpu_table(const std::vector<StatCpu>& cpus) {
  constexpr size_t kMostColumns = 12;
  std::vector<std::string> headings = {"CPU"};
  std::vector<std::vector<Html>> rows;
  bool is_whole = true;
  for (const StatCpu& cpu : cpus) {
    std::vector<Html>& row = rows.emplace_back(1 + kMostColumns);
    row.front() = cpu.cpu;
    for (const std::vector<StatFigure>* figures : {&cpu.metrics, &cpu.counts}) {
      for (const StatFigure& figure : *figures) {
        if (!figure.value) continue;
        const size_t column = std::ranges::find(headings, '>' + figure.name) - headings.begin();
        is_whole &= column <= kMostColumns;
        if (column > kMostColumns) continue;
        if (column == headings.size()) headings.push_back('>' + figure.name);
        row[column] = value_text(figure);
      }
    }
  }
  Table table(headings);
  for (std::vector<Html>& row : rows) table.add(std::move(row));
  Html html = table.html();
  return html += note(is_whole ? "" : fmt::format("The first {} figures are shown.", kMostColumns));
}

Html interval_charts(const StatResult& result) {
  struct Trend {
    std::string unit;
    bool is_rate = false;
    Downsampler line;
  };
  std::map<std::pair<bool, std::string>, Trend> all;  // Metrics first.
  std::set<std::string_view> counter_metrics;
  for (const StatFigure& metric : result.metrics) {
    if (metric.kind == MetricType::kCounter) counter_metrics.insert(metric.name);
  }
  result.intervals.for_each([&](const StatInterval& interval) {
    const double length = to_seconds(interval.length);
    if (length <= 0) return;
    for (const bool is_count : {false, true}) {
      for (const StatFigure& figure : is_count ? interval.counts : interval.metrics) {
        if (!figure.value) continue;
        Trend& trend = all[{is_count, figure.name}];
        trend.unit = figure.unit;
        trend.is_rate = is_count || counter_metrics.contains(figure.name);
        trend.line.add(to_seconds(interval.start) + length / 2, *figure.value / (trend.is_rate ? length : 1), length);
      }
    }
  });
  std::vector<Html> charts;
  for (const auto& [key, trend] : all) {
    if (charts.size() == kMostCharts) break;
    const std::string unit = trend.is_rate ? trend.unit + "/s" : trend.unit.empty() ? "value" : trend.unit;
    charts.push_back(draw({.title = key.second,
                           .x = {"Time", "s"},
                           .y = {"", unit},
                           .size = "medium",
                           .lines = {{"", 0, "solid", trend.line.points()}}}));
  }
  Html html = columns(charts);
  if (all.size() > kMostCharts) html += note(fmt::format("The first {} of {} are drawn.", kMostCharts, all.size()));
  return html;
}

}  // namespace

void add_stat(Page& page, const std::string& name, const StatResult& result) {
  const CountedCommand command = result.program.value_or(CountedCommand());
  Verdict verdict{.name = name,
                  .about = joined({"stat", result.host.name, result.uarch, date_text(result.start_unix_ns)}),
                  .outcome = "Counted"};
  size_t measured = 0;
  size_t missing = 0;
  for (const std::vector<StatFigure>* figures : {&result.metrics, &result.counts}) {
    for (const StatFigure& figure : *figures) {
      ++(figure.value ? measured : missing);
      if (figure.value && measured <= kMostFigures) verdict.figures.emplace_back(figure.name, value_text(figure));
    }
  }
  verdict.headline = counted(measured, "figure") + (result.window ? " over " + time_text(result.window) : "") +
                     (result.runs.empty() ? "" : ", " + describe_runs(result)) +
                     (missing > 0 ? fmt::format(", and {} that could not be counted", missing) : "");
  if (result.command_failed() || (command.signal != 0 && !command.timed_out)) verdict.tone = Tone::kCaution;
  if (result.program) verdict.details = paragraph(describe_command(command));
  for (const auto& [file, entry, message] : result.problems)
    verdict.details += note(joined({file, entry, message}, ": "));
  for (const std::string& warning : result.warnings) verdict.details += note(warning);
  verdict.apply_status(result.status, result.error);
  page.add(std::move(verdict));

  Html section =
      columns({titled("Metrics", figure_table(result.metrics)), titled("Counts", figure_table(result.counts))});
  section += titled("Each CPU", cpu_table(result.cpus));
  section += interval_charts(result);
  if (result.intervals_dropped > 0) {
    section += note(fmt::format("The last {} did not fit in the JSON; the totals include them.",
                                counted(result.intervals_dropped, "interval")));
  }
  section += list_of({{"Command", command_line(command.words)}, {"Counted", result.target}, {"CPU", result.cpuid}});
  page.add("CPU counters", name, section);
}

}  // namespace rackgauge::html
