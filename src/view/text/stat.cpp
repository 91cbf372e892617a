#include "view/text/stat.h"

#include <fmt/format.h>

#include "base/units.h"
#include "view/text/print.h"

namespace rackgauge {
namespace {

std::string spread_text(std::optional<double> spread) {
  return spread ? fmt::format(" (+- {:.2f}%)", 100 * *spread) : "";
}

std::string figure_line(const StatFigure& figure, bool is_metric, std::string_view mark) {
  // A metric's name says what it counts, and the shorter column lines up.
  const bool shows_unit = !is_metric || figure.unit == "ns" || figure.unit == "B/s";
  std::string remarks = !shows_unit && figure.value && figure.unit != "ratio" ? ' ' + terminal_text(figure.unit) : "";
  remarks += spread_text(figure.spread);
  if (figure.value && figure.running_share.value_or(1) < 1) {
    remarks += fmt::format(" ({}ran {:.1f}% of the time)", figure.scaled ? "scaled: " : "",
                           std::min(100 * *figure.running_share, 99.9));
  }
  if (figure.attention == true) remarks += " (beyond its threshold)";
  remarks += mark;
  return fmt::format("{:>18}  {:<{}}{}\n",
                     figure.value ? format_figure(*figure.value, shows_unit ? figure.unit : "") : "-",
                     terminal_text(figure.name), remarks.empty() ? 0 : 24, remarks);
}

// A line for each figure that has a value here, or may have one elsewhere. The totals say why the others have none.
std::string lines_after(std::string_view lead, const auto& part) {
  std::string text;
  for (const std::vector<StatFigure>* figures : {&part.counts, &part.metrics}) {
    for (const StatFigure& figure : *figures) {
      const std::optional<Unavailable>& why = figure.unavailable;
      if (why && why->obstacle != "never-ran" && why->obstacle != "undefined") continue;
      text.append(lead).append(figure_line(figure, figures == &part.metrics, ""));
    }
  }
  return text;
}

std::string lines_of_cpus(std::string_view lead, const std::vector<StatCpu>& cpus) {
  std::string text;
  for (const StatCpu& cpu : cpus) text += lines_after(fmt::format("{}CPU{:<4}", lead, cpu.cpu), cpu);
  return text;
}

std::string stat_heading(const StatResult& result) {
  constexpr size_t kLongestCommand = 200;
  std::string heading = fmt::format("Counted {} for {}", result.target.empty() ? "an unknown target" : result.target,
                                    result.window ? format_time(*result.window) : "an unknown time");
  if (!result.runs.empty()) heading += spread_text(result.window_spread) + ", " + describe_runs(result);
  if (result.program)
    heading += fmt::format(": {:.{}}", fmt::to_string(fmt::join(result.program->words, " ")), kLongestCommand);
  return terminal_text(heading);
}

}  // namespace

std::string describe_runs(const StatResult& result) {
  const auto failed = std::ranges::count_if(
      result.runs, [&](const StatRun& run) { return result.command_failed() && run.exit_status.value_or(0) != 0; });
  return fmt::format("the mean of {}{}{}", counted(result.runs.size(), "run"),
                     result.runs.size() < result.repeat ? fmt::format(" out of {}", result.repeat) : "",
                     failed > 0 ? fmt::format(", of which {} failed", failed) : "");
}

std::string interval_lines(const StatInterval& interval) {
  const std::string time = fmt::format("{:>10.3f} s", to_seconds(interval.start) + to_seconds(interval.length));
  return interval.cpus.empty() ? lines_after(time, interval) : lines_of_cpus(time + "  ", interval.cpus);
}

std::string stat_totals(const StatResult& result, Style style) {
  std::string text = '\n' + style.bold(stat_heading(result)) + '\n';
  if (!result.cpus.empty()) text += '\n' + lines_of_cpus("", result.cpus);
  const std::string_view lead = result.cpus.empty() ? "" : "all    ";
  std::vector<std::string> footnotes;
  for (const std::vector<StatFigure>* figures : {&result.counts, &result.metrics}) {
    if (!figures->empty()) text += '\n';
    for (const StatFigure& figure : *figures) {
      const std::optional<Unavailable>& why = figure.unavailable;
      const std::string footnote =
          why ? fmt::format("{}\n    remedy: {}", terminal_text(why->reason), terminal_text(why->remedy))
              : terminal_text(figure.note);
      const size_t number = std::ranges::find(footnotes, footnote) - footnotes.begin();
      if (!footnote.empty() && number == footnotes.size()) footnotes.push_back(footnote);
      text.append(lead).append(figure_line(figure, figures == &result.metrics,
                                           footnote.empty() ? "" : style.caution(fmt::format(" [{}]", number + 1))));
    }
  }
  if (result.program) text += '\n' + describe_command(*result.program) + '\n';
  for (size_t index = 0; index < footnotes.size(); ++index)
    text += fmt::format("{}{} {}\n", index == 0 ? "\n" : "", style.caution(fmt::format("[{}]", index + 1)),
                        footnotes[index]);
  if (result.intervals_dropped > 0)
    text += fmt::format("\nThe last {} did not fit in the JSON; the totals include them.\n",
                        counted(result.intervals_dropped, "interval"));
  return text;
}

}  // namespace rackgauge
