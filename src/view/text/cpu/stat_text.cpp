#include "view/text/cpu/stat_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "view/text/cpu/text.h"

namespace rackgauge {
namespace {

using cpu::Figure;

std::string row_of(const Figure& figure, bool is_metric, std::string_view mark) {
  // A metric's name says what it counts, and the shorter column lines up.
  const bool shows_unit = !is_metric || figure.unit == "ns" || figure.unit == "B/s";
  std::string remarks =
      is_metric && !shows_unit && figure.value && figure.unit != "ratio" ? ' ' + terminal_text(figure.unit) : "";
  if (figure.value && figure.running_share.value_or(1) < 1) {
    remarks += fmt::format(" ({}ran {:.1f}% of the time)", figure.is_scaled ? "scaled: " : "",
                           std::min(100 * *figure.running_share, 99.9));
  }
  if (figure.attention == true) remarks += " (beyond its threshold)";
  remarks += mark;
  return fmt::format("{:>18}  {:<{}}{}\n",
                     figure.value ? format_figure(*figure.value, shows_unit ? figure.unit : "") : "-",
                     terminal_text(figure.name), remarks.empty() ? 0 : 24, remarks);
}

}  // namespace

std::string interval_text(const cpu::Interval& interval) {
  std::string text;
  for (const std::vector<Figure>* figures : {&interval.counts, &interval.metrics}) {
    for (const Figure& figure : *figures) {
      if (figure.obstacle && figure.obstacle->code != Kind::kNeverRan && figure.obstacle->code != Kind::kUndefined)
        continue;
      text += fmt::format("{:>10.3f} s{}", to_seconds(interval.start + interval.length),
                          row_of(figure, figures == &interval.metrics, ""));
    }
  }
  return text;
}

std::string stat_text(const cpu::StatResult& result, Style style) {
  constexpr size_t kLongestCommand = 200;
  const std::string subject =
      result.command.empty() ? ""
                             : fmt::format(": {:.{}}", fmt::to_string(fmt::join(result.command, " ")), kLongestCommand);
  std::string text = '\n' +
                     style.bold(terminal_text(fmt::format("Counted {} for {}{}", result.target,
                                                          format_time(result.total.length), subject))) +
                     '\n';
  std::vector<std::string> footnotes;
  for (const std::vector<Figure>* figures : {&result.total.counts, &result.total.metrics}) {
    if (!figures->empty()) text += '\n';
    for (const Figure& figure : *figures) {
      const std::string footnote = figure.obstacle
                                       ? fmt::format("{}\n    remedy: {}", terminal_text(figure.obstacle->cause),
                                                     terminal_text(figure.obstacle->remedy))
                                       : figure.note;
      const size_t number = std::ranges::find(footnotes, footnote) - footnotes.begin();
      if (!footnote.empty() && number == footnotes.size()) footnotes.push_back(footnote);
      text += row_of(figure, figures == &result.total.metrics,
                     footnote.empty() ? "" : style.caution(fmt::format(" [{}]", number + 1)));
    }
  }
  if (const std::optional<cpu::ExitInfo>& ending = result.exit_info) {
    text += fmt::format("\nThe command took {} in user mode and {} in the kernel, and {}.\n",
                        format_time(ending->user_s * kSecond), format_time(ending->system_s * kSecond),
                        ending->signal == 0 ? fmt::format("exited with {}", ending->status)
                                            : fmt::format("was ended by signal {}", ending->signal));
  }
  for (size_t index = 0; index < footnotes.size(); ++index)
    text += fmt::format("{}{} {}\n", index == 0 ? "\n" : "", style.caution(fmt::format("[{}]", index + 1)),
                        footnotes[index]);
  if (result.intervals_dropped > 0)
    text += fmt::format("\nThe last {} did not fit in the JSON; the totals include them.\n",
                        counted(result.intervals_dropped, "interval"));
  return text;
}

}  // namespace rackgauge
