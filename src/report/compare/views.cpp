#include "report/compare/views.h"

#include <cmath>

#include "base/safe_text.h"
#include "base/units.h"
#include "report/cpu/text.h"

namespace rackgauge::compare {
namespace {

enum Column : size_t { kSubject, kFigure, kBefore, kAfter, kChange, kInterval, kColumns };
using Cells = std::array<std::string, kColumns>;

std::optional<double> finite(double value) { return std::isfinite(value) ? std::optional(value) : std::nullopt; }

std::optional<double> value_of(const Row& row, bool is_after) {
  if (row.change) return finite(is_after ? row.change->after : row.change->before);
  const std::vector<double>& values = (is_after ? row.after : row.before).values;
  return values.empty() ? std::nullopt : finite(typical(values));
}

std::string value_text(std::optional<double> value, const std::string& unit) {
  if (!value) return "-";
  if (unit == "/s") return format_rate(*value) + unit;
  return format_figure(*value, unit == "ns" || unit == "B/s" ? unit : "");
}

std::string percent(double share) {
  constexpr double kTenfold = 9;
  constexpr double kMost = 1e6;
  if (std::abs(share) >= kMost) return share > 0 ? "+huge" : "-huge";
  return share >= kTenfold ? fmt::format("{:.0f}x", 1 + share) : fmt::format("{:+.1f}%", 100 * share);
}

Cells cells_of(const Row& row) {
  Cells cells = {row.subject.label(), terminal_text(row.before.name),
                 fmt::format("{}{}", row.is_interpolated ? "~" : "", value_text(value_of(row, false), row.before.unit)),
                 value_text(value_of(row, true), row.after.unit)};
  if (!row.change) return cells;
  const bool is_from_zero = row.change->before == 0 && row.change->after != 0;
  cells[kChange] = is_from_zero ? "from 0" : percent(row.change->share);
  if (const auto& interval = row.change->interval; interval && !is_from_zero)
    cells[kInterval] = percent(interval->low) + " to " + percent(interval->high);
  return cells;
}

std::string verdict_text(const Row& row, Style style) {
  const std::string_view name = name_of(kVerdicts, row.verdict);
  if (row.verdict == Verdict::kRegression) return style.bad(name);
  if (row.verdict == Verdict::kBetter) return style.good(name);
  if (row.verdict == Verdict::kUnsure) return style.caution(name);
  return row.reason.empty() ? std::string(name) : fmt::format("{}: {}", name, terminal_text(row.reason));
}

bool has_intervals(const Comparison& comparison) {
  return std::ranges::any_of(comparison.rows, [](const Row& row) { return row.change && row.change->interval; });
}

std::string rows_text(const Comparison& comparison, Style style) {
  if (comparison.rows.empty()) return {};
  std::vector<Cells> lines = {{"", "figure", "old", "new", "change", has_intervals(comparison) ? "95% interval" : ""}};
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
  return text + '\n';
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
  if (const size_t unsure = comparison.count(Verdict::kUnsure); unsure > 0) {
    text += fmt::format("{} moved beyond the tolerance, but could be noise. More repeats would tell.\n",
                        counted(unsure, "figure"));
  }
  if (!has_intervals(comparison) && comparison.judged() > 0)
    text += "Without repeats, noise cannot be told from change: use 'bench --repeat 5', or two folders of results.\n";
  return text;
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
  json.add("old_repeats", row.before.values.size());
  json.add("new_repeats", row.after.values.size());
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
  std::string text = rows_text(comparison, style) + notes_of(comparison);
  const size_t regressions = comparison.count(Verdict::kRegression);
  const std::string among =
      fmt::format(" beyond {:g}% in {}.", 100 * comparison.tolerance, counted(comparison.judged(), "figure"));
  if (regressions > 0) return text + style.bad(counted(regressions, "regression") + among) + '\n';
  if (comparison.gap) return text;
  const bool is_sure = comparison.count(Verdict::kUnsure) == 0;
  return text + (is_sure ? style.good("No regression" + among) : style.caution("No proven regression" + among)) + '\n';
}

void add_comparison(JsonWriter& json, const Comparison& comparison) {
  const size_t regressions = comparison.count(Verdict::kRegression);
  json.add("verdict", regressions > 0 ? "regression" : comparison.gap ? "incomplete" : "pass");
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
