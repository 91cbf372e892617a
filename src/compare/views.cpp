#include "compare/views.h"

#include <cmath>

#include "base/safe_text.h"
#include "base/units.h"
#include "compare/findings.h"
#include "view/text/cpu.h"
#include "view/text/judgement.h"

namespace rackgauge::compare {
namespace {

enum Column : size_t { kSubject, kFigure, kBefore, kAfter, kChange, kInterval, kColumns };
using Cells = std::array<std::string, kColumns>;

std::optional<double> finite(double value) { return std::isfinite(value) ? std::optional(value) : std::nullopt; }

std::optional<double> value_of(const Row& row, bool is_after) {
  if (row.change) return finite(is_after ? row.change->after : row.change->before);
  const std::vector<double> values = (is_after ? row.after : row.before).values();
  return values.empty() ? std::nullopt : finite(typical(values));
}

std::string value_text(std::optional<double> value, const std::string& unit) {
  if (!value) return "-";
  if (unit == "/s") return format_rate(*value) + unit;
  return format_figure(*value, unit == "ns" || unit == "B/s" ? unit : "");
}

Cells cells_of(const Row& row) {
  Cells cells = {row.subject.label(), terminal_text(row.before.name),
                 fmt::format("{}{}", row.is_interpolated ? "~" : "", value_text(value_of(row, false), row.before.unit)),
                 value_text(value_of(row, true), row.after.unit)};
  if (!row.change) return cells;
  const bool is_from_zero = row.change->before == 0 && row.change->after != 0;
  cells[kChange] = is_from_zero ? "from 0" : change_text(row.change->share);
  if (const auto& interval = row.change->interval; interval && !is_from_zero)
    cells[kInterval] = change_text(interval->low) + " to " + change_text(interval->high);
  return cells;
}

std::string verdict_text(const Row& row, Style style) {
  const std::string_view name = name_of(kVerdicts, row.verdict);
  const std::string text =
      row.reason.empty() ? std::string(name) : fmt::format("{}: {}", name, terminal_text(row.reason));
  if (row.verdict == Verdict::kRegression) return style.bad(text);
  if (row.verdict == Verdict::kBetter) return style.good(text);
  return row.concern == Concern::kNone ? std::string(text) : style.caution(text);
}

bool has_intervals(const Comparison& comparison) {
  return std::ranges::any_of(comparison.rows, [](const Row& row) { return row.change && row.change->interval; });
}

std::string rows_text(const Comparison& comparison, Style style) {
  if (comparison.rows.empty()) return {};
  std::vector<Cells> lines = {{"", "figure", "old", "new", "change", has_intervals(comparison) ? "with noise" : ""}};
  for (const Row* last = nullptr; const Row& row : comparison.rows) {
    lines.push_back(cells_of(row));
    if (last != nullptr && last->subject == row.subject) lines.back()[kSubject].clear();
    last = &row;
  }
  constexpr size_t kWidest = 60;
  std::array<size_t, kColumns> widths{};
  for (const Cells& cells : lines) {
    for (size_t column = 0; column < kColumns; ++column)
      widths[column] = std::max(widths[column], std::min(cells[column].size(), kWidest));
  }
  std::string text;
  for (size_t index = 0; index < lines.size(); ++index) {
    std::string line;
    for (size_t column = 0; column < kColumns; ++column) {
      if (widths[column] == 0) continue;
      line +=
          fmt::format(fmt::runtime(column < kBefore ? "{:<{}}  " : "{:>{}}  "), lines[index][column], widths[column]);
    }
    text += (index == 0 ? style.bold(line + "verdict") : line + verdict_text(comparison.rows[index - 1], style)) + '\n';
  }
  return '\n' + text;
}

std::string unmatched_text(std::string_view side, const std::vector<Subject>& subjects) {
  constexpr size_t kMostListed = 4;
  if (subjects.empty()) return {};
  std::string text = fmt::format("Only in the {} result: ", side);
  for (size_t index = 0; index < std::min(subjects.size(), kMostListed); ++index)
    text.append(index == 0 ? "" : "; ").append(subjects[index].label());
  if (subjects.size() > kMostListed) text += fmt::format("; and {} more", subjects.size() - kMostListed);
  return text + ".\n";
}

std::string notes_of(const Comparison& comparison) {
  std::string text = unmatched_text("old", comparison.only_before) + unmatched_text("new", comparison.only_after);
  if (std::ranges::any_of(comparison.rows, &Row::is_interpolated))
    text += "~ is interpolated between the old sweep's rates. To match every step, give both runs one --sweep list.\n";
  if (comparison.count(Verdict::kUnsure) > 0) text += "'unsure' is beyond the tolerance, but within the noise.\n";
  const auto lacks_noise = [](const Row& row) { return row.change && !row.change->interval && row.reason.empty(); };
  if (std::ranges::any_of(comparison.rows, lacks_noise))
    text += "Where no noise is shown, only the tolerance was applied. Two folders of repeats would measure it.\n";
  return text.empty() ? text : '\n' + text;
}

std::string headline_of(const Comparison& comparison) {
  const size_t regressions = comparison.count(Verdict::kRegression);
  const std::string among =
      fmt::format(" beyond {:g}% in {}", 100 * comparison.tolerance, counted(comparison.judged(), "figure"));
  if (regressions > 0) return counted(regressions, "regression") + among;
  if (comparison.got_worse()) return "a limit is no longer met";
  if (!comparison.is_whole) return "the comparison is incomplete";
  return (comparison.judgement.outcome == Outcome::kPass ? "no regression" : "noise may hide a regression") + among;
}

std::string_view verdict_name(const Comparison& comparison) {
  if (comparison.got_worse()) return "regression";
  if (!comparison.is_whole) return "incomplete";
  return comparison.judgement.outcome == Outcome::kPass ? "pass" : "inconclusive";
}

void add_subject(JsonWriter& json, const Subject& subject) {
  json.add("of", name_of(kSubjectKinds, subject.kind));
  if (subject.kind != Subject::kStep && subject.kind != Subject::kKnee && subject.kind != Subject::kSlo) return;
  json.add("size_bytes", subject.size);
  json.add("threads", subject.threads);
  if (subject.kind == Subject::kStep) json.add("target_ops_per_s", subject.rate);
  if (subject.kind == Subject::kSlo) json.add("limit", subject.limit);
}

void add_row(JsonWriter& json, const Row& row) {
  const Change change = row.change.value_or(Change{.share = NAN});
  const Change::Interval interval = change.interval.value_or(Change::Interval{NAN, NAN});
  json.open_row();
  add_subject(json, row.subject);
  json.add("figure", row.before.name);
  json.add_known("unit", row.before.unit);
  json.add("better", name_of(kDirectionNames, row.before.better));
  json.add("old", value_of(row, false));
  json.add("new", value_of(row, true));
  json.add("old_repeats", row.before.repeats.size());
  json.add("new_repeats", row.after.repeats.size());
  json.add("interpolated", row.is_interpolated);
  json.add("change", finite(change.share));
  json.add("change_low", finite(interval.low));
  json.add("change_high", finite(interval.high));
  json.add("verdict", name_of(kVerdicts, row.verdict));
  json.add_known("reason", row.reason);
  json.close();
}

void add_subjects(JsonWriter& json, std::string_view key, const std::vector<Subject>& subjects) {
  json.open_array(key);
  for (const Subject& subject : subjects) {
    json.open_row();
    add_subject(json, subject);
    json.close();
  }
  json.close();
}

}  // namespace

std::string comparison_table(const Comparison& comparison, Style style) {
  return judgement_text(comparison.judgement, headline_of(comparison), style) + rows_text(comparison, style) +
         notes_of(comparison);
}

void add_comparison(JsonWriter& json, const Comparison& comparison) {
  const size_t regressions = comparison.count(Verdict::kRegression);
  write_judgement(json, comparison.judgement);
  json.add("verdict", verdict_name(comparison));
  json.add("tolerance", comparison.tolerance);
  json.add("judged", comparison.judged());
  json.add("regressions", regressions);
  json.open_array("changes");
  for (const Row& row : comparison.rows) add_row(json, row);
  json.close();
  add_subjects(json, "only_old", comparison.only_before);
  add_subjects(json, "only_new", comparison.only_after);
  json.open_array("warnings");
  for (const std::string& warning : comparison.warnings) json.add({}, warning);
  json.close();
}

}  // namespace rackgauge::compare
