// The commands that read saved results.

#include "base/units.h"
#include "capture/info.h"
#include "capture/isa.h"
#include "cli/commands.h"
#include "compare/comparison.h"
#include "mesh/saved_scan.h"
#include "runner/runner.h"
#include "timeline/timeline.h"
#include "view/html/report.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kShowExamples = R"(Examples:
  rackgauge bench --sweep auto --json run.json
  rackgauge show run.json
      Print the same table, chart and verdict again.

Exits with status 0 once the result is printed, whatever its outcome.)";

constexpr const char* kReportExamples = R"(Examples:
  rackgauge report run.json -o run.html
  rackgauge report before.json after.json -o change.html
      Draw bench results in the same charts. Scans of the same hosts are overlaid too.
  rackgauge report checks/*.json -o rack.html
      List many nodes, the worst first.
  rackgauge report mesh.json node317.jsonl frame.rgp -o ticket.html
  rackgauge report samples*.jsonl.zst --from 14:05 --to 14:20 -o incident.html
      Show part of a recording, taken from all of its rotated files.

The page is self-contained, and uses no network.
Exits with status 0 once the page is written, whatever the results' outcomes.)";

struct ReportPlan {
  std::vector<std::string> results;
  std::string page_name;
  const OutputFile* page = nullptr;
  TimeRange range;
};

void declare_report(Options& options, ReportPlan& plan) {
  options
      .add_many("RESULT", plan.results, parsers::text(""),
                "The JSON of check, link, bench, mesh, stat, profile, compare, rgp info or rgp isa; a mesh's journal; "
                "an agent's recording; or a GPU capture")
      .required()
      .input();
  options.add("--output", plan.page_name, parsers::text("OUT"), "The HTML page to write; '-' is standard output")
      .with_letter('o')
      .required();
  options.group("Recordings");
  declare_time_range(options, plan.range, "the last sample");
}

void complete_report(ReportPlan& plan, Options& options, Files& files) {
  check_time_range(options, plan.range);
  plan.page = &files.writes("--output", plan.page_name, FileKind::html());
}

void write_report(const ReportPlan& plan, NoResult& /*result*/, Runner& runner) {
  std::vector<SavedFile> files;
  files.reserve(plan.results.size());
  for (const std::string& name : plan.results) files.emplace_back(name, capture::is_capture);
  const auto warn = [&](std::string_view warning) { runner.terminal().warning(warning); };
  rgp::write_interruptibly(*plan.page, html::report_of_files(files, warn, capture::summarise_bytes,
                                                             capture::profile_bytes, mesh::read_scan, plan.range));
  if (const CheckResult charts = html::check_charts(); !charts.remedy.empty())
    warn(charts.detail + "; " + charts.remedy);
}

constexpr const char* kCompareExamples = R"(Examples:
  rackgauge bench --repeat 5 --json old.json      after the change, run it again with --json new.json
  rackgauge compare old.json new.json
  rackgauge compare old.json new.json --tolerance 10% --figures rate,p99.9
  rackgauge compare before/ after/                each .json file in a directory is one repeat
  rackgauge compare last-week.json mesh.json      two scans: the baseline, and each node and link by host name
  rackgauge compare old.rgp new.rgp               two GPU captures, by kernel name

Exits with status 3 on a regression. Exits with status 4 if noise may hide a regression, or if some figures are missing.
Exits with status 1 if a new run failed or ended early, or if nothing could be compared.)";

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
  options
      .add("OLD", plan.old_name, parsers::text(""),
           "The earlier result: of link, bench or stat, or a directory of repeats; a mesh's result or journal; or a "
           "GPU capture, or its rgp info")
      .required();
  options.add("NEW", plan.new_name, parsers::text(""), "The later result, of the same kind").required();
  options.add("--tolerance", plan.rules.tolerance, Parser<double>{"PERCENT", parse_tolerance, format_percent},
              "How much worse a figure may become; a number without % is also a percentage");
  options
      .add("--figures", plan.rules.figures, Parser<std::vector<std::string>>{"LIST", parse_figures},
           "Compare only these figures: rate, min, mean, p50 to p99.999 or max; for link, mesh, stat or a capture, "
           "their own names")
      .with_default("bench: rate,p50,p99; others: all");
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
  plan.read_scan = mesh::read_scan;
  plan.summarise = capture::summarise_bytes_in_full;
}

constexpr const char* kTimelineExamples = R"(Examples:
  rackgauge timeline bench.json node7.jsonl node8.jsonl -o run.pftrace
      Write a trace to open in Perfetto's UI or query with its trace processor.
  rackgauge timeline node7.jsonl torch.json.gz frame.rgp --captured-with node7.jsonl -o step.pftrace
  rackgauge timeline samples*.jsonl.zst --last 10min -o recent.pftrace

The command prints how each input was aligned.
Exits with status 1 if part of a capture could not be read; the rest is still written.)";

size_t find_timeline_input(const std::vector<std::string>& files, std::string_view name) {
  for (size_t index = 0; index < files.size(); ++index) {
    std::error_code ignored;
    if (files[index] == name || std::filesystem::equivalent(files[index], name, ignored)) return index;
  }
  throw usage_error(fmt::format("'{}' is not among the inputs", terminal_text(name)), "name it as a FILE too");
}

void declare_timeline(Options& options, timeline::Plan& plan) {
  options
      .add_many("FILE", plan.files, parsers::text("FILE"),
                "Results of bench, stat or profile, agent recordings, RGP captures, PyTorch traces")
      .required()
      .input();
  options.add("--output", plan.output.name, parsers::text("OUT"), "The Perfetto trace to write; '-' is standard output")
      .with_letter('o')
      .required();
  // Options are set in the order of their declaration, so the files are known by then.
  options
      .add_action("--captured-with", "FILE", "An input from the same host and boot as the RGP captures",
                  [&plan](std::string_view name) { plan.captured_with = find_timeline_input(plan.files, name); })
      .with_default("inferred");
  options.group("Recordings");
  declare_time_range(options, plan.range, "the last sample");
  options.add_switch("--keep-gaps", plan.keeps_gaps, "Do not shorten long gaps between the inputs");
}

}  // namespace

void add_saved_result_commands(std::vector<Command>& commands) {
  commands.push_back(make_command<std::string, NoResult>(
      {.info = {"show", "Print a saved result as its command printed it", kShowExamples},
       .declare =
           [](Options& options, std::string& file) {
             options
                 .add("FILE", file, parsers::text(""),
                      "A file that a command's --json wrote, an agent's recording, or a mesh's journal")
                 .required();
           },
       .run =
           [](const std::string& file, NoResult&, Runner& runner) {
             print_saved(SavedFile(file, capture::is_capture), runner.terminal(), mesh::read_scan);
           }}));
  commands.push_back(
      make_command<ReportPlan, NoResult>({.info = {"report", "Turn saved results into one HTML page", kReportExamples},
                                          .declare = declare_report,
                                          .complete = complete_report,
                                          .run = write_report}));
  commands.push_back(make_command<compare::ComparePlan, compare::CompareResult>(
      {.info = {"compare", "Check whether a saved result is worse than an earlier one", kCompareExamples},
       .declare = declare_compare,
       .complete = complete_compare,
       .run = [](const auto& plan, auto& result, Runner&) { compare::run_compare(plan, result); },
       .print = print}));
  commands.push_back(make_command<timeline::Plan, TimelineResult>({
      .info = {"timeline", "Merge saved results, recordings and traces into one Perfetto trace", kTimelineExamples},
      .declare = declare_timeline,
      .complete =
          [](timeline::Plan& plan, Options& options, Files& files) {
            check_time_range(options, plan.range);
            plan.output.file = &files.writes("--output", plan.output.name, FileKind::perfetto());
          },
      .run = [](const timeline::Plan& plan, TimelineResult& result, Runner& runner) { merge(plan, result, runner); },
      .print = print,
  }));
}

}  // namespace rackgauge::cli
