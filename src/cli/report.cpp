#include "view/html/report.h"

#include "base/safe_text.h"
#include "capture/info.h"
#include "cli/common_options.h"
#include "cli/rgp/common.h"
#include "runner/console.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kReportExamples = R"(Examples:
  rackgauge report run.json -o run.html
  rackgauge report before.json after.json -o change.html
      Bench results overlay.
  rackgauge report mesh.json node317.jsonl frame.rgp -o ticket.html

The page holds all that it shows, and uses no network. Exits with 0 once it is written, whatever the results say.)";

ExitStatus execute_report(const Arguments& arguments) {
  const std::vector<std::string> files = files_from(arguments, "RESULT");
  const std::optional<OutputFile> output = output_from(arguments, "--output", std::nullopt);
  if (!output) throw usage_error("-o is missing", "name the page to write, as in '-o report.html'");
  for (const std::string& file : files) {
    if (output->is_same_as(file))
      throw usage_error(fmt::format("'{}' is an input, and is never overwritten", terminal_text(file)),
                        "write to another file");
  }
  output->check_kind(FileKind::html());

  Console messages(STDERR_FILENO);
  const auto warn = [&](const std::string& warning) {
    messages.print(fmt::format("{} {}\n", messages.style().caution("warning:"), warning));
  };
  rgp::write_interruptibly(*output, html::report_of_files(files, warn, capture::summarise_bytes));
  if (const CheckResult charts = html::check_charts(); !charts.remedy.empty())
    warn(charts.detail + "; " + charts.remedy);
  return kExitDone;
}

}  // namespace

OldCommand report_command() {
  const OptionGroup options = {
      "Options",
      {{"RESULT", "", "The JSON of bench, mesh, stat or rgp info; an agent's recording; or a GPU capture", true},
       output_option("The page; '-' is standard output")}};
  return {"report", "Turn saved results into one HTML page", {options}, kReportExamples, execute_report};
}

}  // namespace rackgauge::cli
