#include "view/html/comparison.h"

#include "view/text/compare.h"

namespace rackgauge::html {
namespace {

Tone tone_of_change(const compare::FigureChange& row) {
  if (row.verdict == compare::Verdict::kRegression) return Tone::kBad;
  if (row.verdict == compare::Verdict::kBetter) return Tone::kGood;
  return row.stands_against_pass ? Tone::kCaution : Tone::kPlain;
}

Html comparison_table(const std::vector<compare::FigureChange>& changes) {
  Table table({"*Of", "Figure", ">Old", ">New", ">Change", ">With noise", "Verdict"});
  for (const compare::FigureChange& row : changes) {
    const compare::ChangeCells cells(row);
    const Tone tone = tone_of_change(row);
    table.add({row.subject.label(), row.figure, cells.before, cells.after, cells.change, cells.noise,
               tone == Tone::kPlain ? Html(cells.verdict) : tag(tone, cells.verdict)});
  }
  return table.html();
}

}  // namespace

void add_comparison(Page& page, const std::string& name, const compare::CompareResult& result) {
  Verdict verdict{.name = name,
                  .about = fmt::format("{} against {}", result.new_name, result.old_name),
                  .outcome = "Compared",
                  .headline = "Verdict: " + joined({result.verdict, result.outcome_reason})};
  verdict.apply_judgement(result);
  if (result.outcome) verdict.headline = joined({verdict.outcome, result.outcome_reason}, ": ");
  for (const std::string& warning : result.warnings) verdict.details += paragraph("Warning: " + warning + '.');
  verdict.apply_status(result.status, result.error);
  page.add(std::move(verdict));
  Html section = comparison_table(result.changes);
  const std::string legend = compare::legend(result);
  for (const std::string_view line : split(legend, '\n')) section += note(line);
  page.add("Comparison", name, section);
}

}  // namespace rackgauge::html
