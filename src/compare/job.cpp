#include <cmath>

#include "base/safe_text.h"
#include "compare/capture/kernels.h"
#include "compare/scan/scans.h"

namespace rackgauge::compare {
namespace {

Side read_folder(const std::string& name, const ComparePlan& plan) {
  std::vector<Side> runs;
  for (const std::string& file : results_in(name)) {
    const SavedFile saved(file, plan.is_capture);
    if (saved.is_scan())
      throw saved.error("is a scan, and directories of scans cannot be compared", "name one old scan and one new one");
    if (is_of_a_capture(saved))
      throw saved.error("describes a GPU capture, and directories of captures cannot be compared", kPoolCaptures);
    runs.push_back(read_side(saved));
  }
  if (runs.empty()) {
    throw Error(fmt::format("'{}' holds no .json file", name),
                fmt::format("name a result, or a directory of results; for GPU captures, {}", kPoolCaptures));
  }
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
  set_verdict(result, comparison.got_worse(), comparison.is_whole, "a limit is no longer met");
}

// None for a directory.
std::optional<SavedFile> open_single(const std::string& name, const ComparePlan& plan) {
  std::error_code ignored;
  if (std::filesystem::is_directory(name, ignored)) return std::nullopt;
  return SavedFile(name, plan.is_capture);
}

// Returns why the command fails, if it does.
std::optional<Error> compare_files(const ComparePlan& plan, CompareResult& result) {
  const std::optional<SavedFile> before = open_single(plan.old_name, plan);
  const std::optional<SavedFile> after = open_single(plan.new_name, plan);
  const auto is_scan = [](const std::optional<SavedFile>& file) { return file && file->is_scan(); };
  if (is_scan(before) && is_scan(after)) {
    return compare_scans({before->name(), plan.read_scan(*before)}, {after->name(), plan.read_scan(*after)}, plan.rules,
                         result);
  }
  if (is_scan(before) || is_scan(after)) {
    const std::optional<SavedFile>& other = is_scan(before) ? after : before;
    throw Error(fmt::format("'{}' is of another kind than '{}': {}, not a scan",
                            terminal_text(is_scan(before) ? plan.new_name : plan.old_name),
                            (is_scan(before) ? before : after)->name(), other ? other->description() : "a directory"),
                "compare two scans, each the JSON or the journal of one run of mesh");
  }
  const auto is_capture = [](const std::optional<SavedFile>& file) { return file && is_of_a_capture(*file); };
  if (is_capture(before) && is_capture(after)) {
    const CaptureSide old_side = read_capture_side(*before, plan);
    return compare_captures(old_side, read_capture_side(*after, plan), plan.rules, result);
  }
  if (is_capture(before) || is_capture(after)) {
    const std::optional<SavedFile>& other = is_capture(before) ? after : before;
    throw Error(
        fmt::format("'{}' is of another kind than '{}': {}, not a GPU capture",
                    terminal_text(is_capture(before) ? plan.new_name : plan.old_name),
                    (is_capture(before) ? before : after)->name(), other ? other->description() : "a directory"),
        other ? "compare two captures, or what 'rackgauge rgp info --json' saves of them" : kPoolCaptures);
  }
  const Side old_side = before ? read_side(*before) : read_folder(plan.old_name, plan);
  Comparison comparison = compare(old_side, after ? read_side(*after) : read_folder(plan.new_name, plan), plan.rules);
  record(comparison, result);
  return std::move(comparison.failure);
}

}  // namespace

void set_verdict(CompareResult& result, bool got_worse, bool is_whole, std::string_view otherwise_worse) {
  const std::string among =
      fmt::format(" beyond {:g}% in {}", 100 * result.tolerance, counted(result.judged, "figure"));
  if (got_worse) {
    result.verdict = "regression";
    result.outcome_reason =
        result.regressions > 0 ? counted(result.regressions, "regression") + among : std::string(otherwise_worse);
  } else if (!is_whole) {
    result.verdict = "incomplete";
    result.outcome_reason = "the comparison is incomplete";
  } else {
    const bool passed = result.outcome == Outcome::kPass;
    result.verdict = passed ? "pass" : "inconclusive";
    result.outcome_reason = (passed ? "no regression" : "noise may hide a regression") + among;
  }
}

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
  std::optional<Error> failure;
  try {
    failure = compare_files(plan, result);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    const bool was_interrupted = error.kind() == ErrorKind::kInterrupted;
    result.outcome = was_interrupted ? Outcome::kInconclusive : Outcome::kFail;
    const std::string remedy = error.hint().empty() ? "name two complete results of the same command" : error.hint();
    if (!was_interrupted) result.add({"unreadable", Severity::kError, error.what(), remedy});
    throw;
  }
  if (failure) throw Error(*failure);
}

}  // namespace rackgauge::compare
