#include "view/text/compare.h"

#include <cmath>

#include "base/safe_text.h"
#include "base/units.h"
#include "capture/capture_file.h"
#include "cli/commands.h"
#include "compare/job.h"

namespace rackgauge::cli {
namespace {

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
  const std::optional<double> percent = parse_number<double>(number);
  if (!percent || !std::isfinite(*percent) || std::signbit(*percent))
    throw usage_error(fmt::format("'{}' is not a percentage", terminal_text(text)), "write it like 5% or 0.5%");
  return *percent / 100;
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

void declare_compare(Options& options, compare::ComparePlan& plan) {
  options.add("OLD", plan.old_name, parsers::text(""), "A result of bench or stat, or a folder of repeats of one")
      .required();
  options.add("NEW", plan.new_name, parsers::text(""), "The same, after the change").required();
  options.add("--tolerance", plan.rules.tolerance, Parser<double>{"PERCENT", parse_tolerance, format_percent},
              "How much worse a figure may be; a bare number is a percentage too");
  options
      .add("--figures", plan.rules.figures, Parser<std::vector<std::string>>{"LIST", parse_figures},
           "Compare only these: rate, min, mean, p50 to p99.999, max; or stat's names")
      .with_default("rate,p50,p99; all");
}

void complete_compare(compare::ComparePlan& plan, Options& options, Files& files) {
  for (const std::string& name : {plan.old_name, plan.new_name}) {
    for (const std::string& file : compare::results_in(name)) files.reads(file);
  }
  const double tolerance = plan.rules.tolerance;
  if (tolerance > 0 && tolerance < 0.01 && options["--tolerance"].typed.front().find('%') == std::string::npos)
    plan.warnings.push_back(
        fmt::format("--tolerance {0:g} means {0:g}%, not {1:g}%", 100 * tolerance, 1e4 * tolerance));
  plan.is_capture = capture::is_capture;
}

}  // namespace

Command compare_command() {
  return make_command<compare::ComparePlan, compare::CompareResult>(
      {.info = {"compare", "Say whether a saved result is worse than an earlier one", kCompareExamples},
       .declare = declare_compare,
       .complete = complete_compare,
       .run = [](const auto& plan, auto& result, Runner&) { compare::run_compare(plan, result); },
       .print = print});
}

}  // namespace rackgauge::cli
