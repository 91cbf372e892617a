// The commands that present saved results: `show` and `report`.
#include "capture/capture_file.h"
#include "capture/info.h"
#include "cli/commands.h"
#include "rgp/progress.h"
#include "runner/runner.h"
#include "view/html/report.h"
#include "view/text/show.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kShowExamples = R"(Examples:
  rackgauge bench --sweep auto --json run.json
  rackgauge show run.json
      The same table, chart and verdict again.

Exits with 0 once it is printed, whatever the result says.)";

constexpr const char* kReportExamples = R"(Examples:
  rackgauge report run.json -o run.html
  rackgauge report before.json after.json -o change.html
      Bench results overlay.
  rackgauge report mesh.json node317.jsonl frame.rgp -o ticket.html

The page holds all that it shows, and uses no network. Exits with 0 once it is written, whatever the results say.)";

struct ReportPlan {
  std::vector<std::string> results;
  std::string page_name;
  const OutputFile* page = nullptr;
};

void declare_report(Options& options, ReportPlan& plan) {
  options
      .add_many("RESULT", plan.results, parsers::text(""),
                "The JSON of bench, mesh, stat or rgp info; an agent's recording; or a GPU capture")
      .required()
      .input();
  options.add("--output", plan.page_name, parsers::text("OUT"), "The page; '-' is standard output")
      .with_letter('o')
      .required();
}

void write_report(const ReportPlan& plan, NoResult& /*result*/, Runner& runner) {
  std::vector<SavedFile> files;
  for (const std::string& name : plan.results) files.emplace_back(name, capture::is_capture);
  const auto warn = [&](std::string_view warning) { runner.terminal().warning(warning); };
  rgp::write_interruptibly(*plan.page, html::report_of_files(files, warn, capture::summarise_bytes));
  if (const CheckResult charts = html::check_charts(); !charts.remedy.empty())
    warn(charts.detail + "; " + charts.remedy);
}

}  // namespace

Command show_command() {
  return make_command<std::string, NoResult>(
      {.info = {"show", "Print a saved result as its command did", kShowExamples},
       .declare =
           [](Options& options, std::string& file) {
             options
                 .add("FILE", file, parsers::text(""),
                      "What a command's --json wrote, an agent's recording, or a mesh's journal")
                 .required();
           },
       .run = [](const std::string& file, NoResult&,
                 Runner& runner) { print_saved(SavedFile(file, capture::is_capture), runner.terminal()); }});
}

Command report_command() {
  return make_command<ReportPlan, NoResult>(
      {.info = {"report", "Turn saved results into one HTML page", kReportExamples},
       .declare = declare_report,
       .complete = [](ReportPlan& plan, Options&,
                      Files& files) { plan.page = &files.writes("--output", plan.page_name, FileKind::html()); },
       .run = write_report});
}

}  // namespace rackgauge::cli
