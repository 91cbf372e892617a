#include <cmath>

#include "base/safe_text.h"
#include "compare/comparison.h"

namespace rackgauge::compare {
namespace {

Side read_runs(const std::string& name, const ComparePlan& plan) {
  std::vector<Side> runs;
  for (const std::string& file : results_in(name)) {
    runs.push_back(read_side(SavedFile(file, plan.is_capture)));
    if (file == name) return runs.front();
  }
  if (runs.empty()) throw Error(fmt::format("'{}' holds no .json file", name), "name a result, or a folder of them");
  return pool(terminal_text(name), runs);
}

std::optional<double> if_finite(double value) { return std::isfinite(value) ? std::optional(value) : std::nullopt; }

FigureChange change_in(const Row& row) {
  const auto value = [](const Figure& figure) {
    return figure.repeats.empty() ? std::nullopt : if_finite(typical(figure.values()));
  };
  const Change change = row.change.value_or(Change{.share = NAN});
  const Change::Interval interval = change.interval.value_or(Change::Interval{NAN, NAN});
  return {.subject = row.subject,
          .figure = row.before.name,
          .unit = row.before.unit,
          .better = row.before.better,
          .before = value(row.before),
          .after = value(row.after),
          .old_repeats = row.before.repeats.size(),
          .new_repeats = row.after.repeats.size(),
          .interpolated = row.is_interpolated,
          .change = if_finite(change.share),
          .change_low = if_finite(interval.low),
          .change_high = if_finite(interval.high),
          .verdict = row.verdict,
          .stands_against_pass = row.concern != Concern::kNone,
          .reason = row.reason};
}

void record(const Comparison& comparison, CompareResult& result) {
  static_cast<Judgement&>(result) = comparison.judgement;
  result.judged = comparison.judged();
  result.regressions = comparison.count(Verdict::kRegression);
  std::ranges::transform(comparison.rows, std::back_inserter(result.changes), change_in);
  result.only_old = comparison.only_before;
  result.only_new = comparison.only_after;
  result.warnings.insert(result.warnings.begin(), comparison.warnings.begin(), comparison.warnings.end());

  const std::string among =
      fmt::format(" beyond {:g}% in {}", 100 * result.tolerance, counted(result.judged, "figure"));
  if (comparison.got_worse()) {
    result.verdict = "regression";
    result.outcome_reason =
        result.regressions > 0 ? counted(result.regressions, "regression") + among : "a limit is no longer met";
  } else if (!comparison.is_whole) {
    result.verdict = "incomplete";
    result.outcome_reason = "the comparison is incomplete";
  } else {
    const bool passed = result.outcome == Outcome::kPass;
    result.verdict = passed ? "pass" : "inconclusive";
    result.outcome_reason = (passed ? "no regression" : "noise may hide a regression") + among;
  }
}

}  // namespace

std::vector<std::string> results_in(const std::string& name) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::is_directory(name, ignored)) return {name};
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(name)) {
    const fs::path& path = entry.path();
    const bool is_hidden = path.filename().native().starts_with('.');
    if (!is_hidden && (path.extension() == ".json" || path.native().ends_with(".json.gz"))) files.push_back(path);
  }
  std::ranges::sort(files);
  return files;
}

void run_compare(const ComparePlan& plan, CompareResult& result) {
  result.old_name = plan.old_name;
  result.new_name = plan.new_name;
  result.tolerance = plan.rules.tolerance;
  result.warnings = plan.warnings;
  Comparison comparison;
  try {
    const Side before = read_runs(plan.old_name, plan);
    comparison = compare(before, read_runs(plan.new_name, plan), plan.rules);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    const bool was_interrupted = error.kind() == ErrorKind::kInterrupted;
    result.outcome = was_interrupted ? Outcome::kInconclusive : Outcome::kFail;
    const std::string remedy = error.hint().empty() ? "name two whole results of the same command" : error.hint();
    if (!was_interrupted) result.add({"unreadable", Severity::kError, error.what(), remedy});
    throw;
  }
  record(comparison, result);
  if (comparison.failure) throw Error(*comparison.failure);
}

}  // namespace rackgauge::compare
