#include "view/text/compare.h"

#include "base/units.h"
#include "view/text/print.h"
#include "view/text/text_table.h"

namespace rackgauge {
namespace compare {
namespace {

// A rack has a row for each of its links that got worse, and a capture three for each of its kernels.
constexpr size_t kMostRowsOfParts = 24;
constexpr size_t kMostRowsOfKernels = 60;

std::string value_text(std::optional<double> value, const FigureChange& row) {
  const std::string& unit = row.unit;
  if (!value) return "-";
  if (row.subject.is_of_scans())
    return unit == "B/s"  ? format_bit_rate(*value)
           : unit == "ns" ? mesh::percentile_text(*value)
                          : format_percent(*value);
  if (unit == "/s") return format_rate(*value) + unit;
  return format_figure(*value, unit == "ns" || unit == "B/s" ? unit : "");
}

bool has_noise(const FigureChange& row) { return row.change_low || row.change_high; }

std::string styled_verdict(const FigureChange& row, const std::string& text, Style style) {
  if (row.verdict == Verdict::kRegression) return style.bad(text);
  if (row.verdict == Verdict::kBetter) return style.good(text);
  return row.stands_against_pass ? style.caution(text) : text;
}

std::string changes_table(const std::vector<FigureChange>& changes, Style style) {
  if (changes.empty()) return {};
  const bool shows_noise = std::ranges::any_of(changes, has_noise);
  TextTable table({{""},
                   {"figure"},
                   {"old", TextTable::kRight},
                   {"new", TextTable::kRight},
                   {"change", TextTable::kRight},
                   {shows_noise ? "with noise" : "", TextTable::kRight},
                   {"verdict"}});
  const size_t most = changes.front().subject.type == Subject::kKernel ? kMostRowsOfKernels : kMostRowsOfParts;
  size_t of_parts = 0;
  for (const Subject* last = nullptr; const FigureChange& row : changes) {
    const bool is_of_a_part = row.subject.type > Subject::kFleet || row.subject.type == Subject::kKernel;
    if (is_of_a_part && ++of_parts > most) continue;
    const ChangeCells cells(row);
    table.add({last != nullptr && *last == row.subject ? "" : row.subject.label(), terminal_text(row.figure),
               cells.before, cells.after, cells.change, cells.noise, styled_verdict(row, cells.verdict, style)});
    last = &row.subject;
  }
  const size_t more = of_parts - std::min(of_parts, most);
  return '\n' + table.text(style) + (more > 0 ? fmt::format("and {} more, which --json lists\n", more) : "");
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

}  // namespace

ChangeCells::ChangeCells(const FigureChange& row)
    : before((row.interpolated ? "~" : "") + value_text(row.before, row)),
      after(value_text(row.after, row)),
      verdict(name_of(kVerdicts, row.verdict)) {
  const bool is_from_zero = row.before == 0 && row.after.value_or(0) != 0;
  change = row.change ? format_change(*row.change) : is_from_zero ? "from 0" : "";
  if (has_noise(row) && !is_from_zero)
    noise =
        format_change(row.change_low.value_or(-HUGE_VAL)) + " to " + format_change(row.change_high.value_or(HUGE_VAL));
  if (!row.reason.empty()) verdict += ": " + terminal_text(row.reason);
}

std::string legend(const CompareResult& result) {
  std::string text = unmatched_text("old", result.only_old) + unmatched_text("new", result.only_new);
  if (const std::optional<ScanChanges>& scans = result.scans; scans && result.judged > 0) {
    text += fmt::format("Both scans have {} and {}", counted(scans->hosts_in_both, "rank"),
                        counted(scans->paths_in_both, "path"));
    if (scans->paths_only_old + scans->paths_only_new > 0)
      text += fmt::format("; {} more are only in the old, and {} only in the new", scans->paths_only_old,
                          scans->paths_only_new);
    text += ".\nA node or link has a row only if it keeps the comparison from passing.\n";
  }
  if (std::ranges::any_of(result.changes, &FigureChange::interpolated))
    text +=
        "~ marks a figure interpolated between the old sweep's rates. To match every step, give both runs one --sweep "
        "list.\n";
  if (std::ranges::count(result.changes, Verdict::kUnsure, &FigureChange::verdict) > 0)
    text += "'unsure' marks a change that is beyond the tolerance, but within the noise.\n";
  if (!result.scans && std::ranges::any_of(result.changes, [](const FigureChange& row) {
        return row.subject.type != Subject::kKernel && row.change && !has_noise(row) && row.reason.empty();
      }))
    text +=
        "Where no noise is shown, only the tolerance was applied. To measure the noise, compare two directories of "
        "repeats.\n";
  return text.empty() ? text : '\n' + text;
}

}  // namespace compare

void print(const compare::CompareResult& result, Terminal& terminal) {
  if (result.verdict.empty()) return;
  if (!result.outcome) terminal.print(fmt::format("Verdict: {}\n", terminal_text(result.verdict)));
  terminal.print(judgement_text(result, result.outcome_reason, terminal.style) +
                 compare::changes_table(result.changes, terminal.style) + compare::legend(result));
  for (const std::string& warning : result.warnings) terminal.warning(warning);
}

}  // namespace rackgauge
