#include <charconv>
#include <cmath>

#include "base/safe_text.h"
#include "cli/rgp/common.h"
#include "compare/findings.h"
#include "compare/views.h"

namespace rackgauge::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCompareExamples = R"(Examples:
  rackgauge bench --repeat 5 --json old.json      and again, after the change, to new.json
  rackgauge compare old.json new.json
  rackgauge compare old.json new.json --tolerance 10% --figures rate,p99.9
  rackgauge compare before/ after/                each .json file of a folder is one repeat

Exits with 3 on a regression; with 4 if noise may hide one, or part of what was to be compared is missing; and with 1 if
a new run failed or ended early, or nothing could be compared.)";

double parse_tolerance(std::string_view text) {
  std::string_view number = trim(text);
  if (number.ends_with('%')) number = trim(number.substr(0, number.size() - 1));
  double percent = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), percent);
  if (error != std::errc() || end != number.end() || !std::isfinite(percent) || std::signbit(percent))
    throw usage_error(fmt::format("'{}' is not a percentage", terminal_text(text)), "write it like 5% or 0.5%");
  return percent / 100;
}

// A comma between slashes is part of an event, as in cpu/event=1,umask=2/.
std::vector<std::string> parse_figures(std::string_view text) {
  std::vector<std::string> names;
  for (const std::string_view piece : split(text, ',')) {
    if (!names.empty() && std::ranges::count(names.back(), '/') % 2 == 1) {
      names.back() += ',' + to_lower(piece);
    } else {
      names.push_back(to_lower(piece));
    }
  }
  return names;
}

std::vector<std::string> results_in(const std::string& name) {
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

compare::Side read_runs(const std::string& name, const std::vector<std::string>& files) {
  if (files.empty()) throw Error(fmt::format("'{}' holds no .json file", name), "name a result, or a folder of them");
  if (files.front() == name) return compare::read_side(name);
  std::vector<compare::Side> runs;
  std::ranges::transform(files, std::back_inserter(runs), compare::read_side);
  return compare::pool(terminal_text(name), runs);
}

ExitStatus execute_compare(const Arguments& arguments) {
  const std::string old_name = files_from(arguments, "OLD").front();
  const std::string new_name = files_from(arguments, "NEW").front();
  compare::Rules rules;
  rules.tolerance = arguments.get("--tolerance", parse_tolerance).value_or(rules.tolerance);
  rules.figures = arguments.get("--figures", parse_figures).value_or(rules.figures);
  const std::vector<std::string> old_files = results_in(old_name);
  const std::vector<std::string> new_files = results_in(new_name);
  std::vector<std::string> files = old_files;
  files.insert(files.end(), new_files.begin(), new_files.end());

  Session session(arguments, files);
  std::optional<Outcome> outcome;
  session.run("rackgauge.compare/1", [&](JsonWriter& json) {
    json.add("old", old_name);
    json.add("new", new_name);
    compare::Comparison comparison;
    try {
      const compare::Side before = read_runs(old_name, old_files);
      comparison = compare::compare(before, read_runs(new_name, new_files), rules);
    } catch (const std::exception& exception) {
      write_judgement(json, compare::judgement_of(as_error(exception)));
      throw;
    }
    if (rules.tolerance > 0 && rules.tolerance < 0.01 &&
        arguments.text("--tolerance")->find('%') == std::string::npos) {
      comparison.warnings.push_back(
          fmt::format("--tolerance {0:g} means {0:g}%, not {1:g}%", 100 * rules.tolerance, 1e4 * rules.tolerance));
    }
    session.print(compare::comparison_table(comparison, session.style()));
    for (const std::string& warning : comparison.warnings)
      session.warn(fmt::format("{} {}\n", session.warning_style().caution("warning:"), warning));
    compare::add_comparison(json, comparison);
    outcome = comparison.judgement.outcome;
    if (comparison.failure) throw Error(*comparison.failure);
    return kExitDone;
  });
  return exit_status_of(outcome);
}

}  // namespace

OldCommand compare_command() {
  const OptionGroup options = {
      "Options",
      {{"OLD", "", "A result of bench or stat, or a folder of repeats of one"},
       {"NEW", "", "The same, after the change"},
       {"--tolerance", "PERCENT", "How much worse a figure may be; a bare number is a percentage too (5%)"},
       {"--figures", "LIST",
        "Compare only these: rate, min, mean, p50 to p99.999, max; or stat's names (rate,p50,p99; all)"},
       json_option()}};
  return {"compare",
          "Say whether a saved result is worse than an earlier one",
          {options},
          kCompareExamples,
          execute_compare};
}

}  // namespace rackgauge::cli
