#include "view/text/doctor.h"

#include "bench/checkup.h"
#include "cli/common_options.h"
#include "mesh/launcher.h"
#include "runner/console.h"
#include "view/html/report.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kDoctorExamples = R"(Examples:
  rackgauge doctor
  rackgauge doctor --json -

Exits with 1 if a check fails, and with 0 if there are only warnings.)";

ExitStatus execute_doctor(const Arguments& arguments) {
  const SystemFiles files = system_files_from(arguments);
  const std::optional<OutputFile> json = output_from(arguments, "--json", FileKind::json("doctor"));
  std::vector<CheckResult> results = check_machine(Machine(files), files);
  results.push_back(html::check_charts());
  results.push_back(mesh::check_helper());
  Console table(json && json->is_standard_output() ? STDERR_FILENO : STDOUT_FILENO);
  table.print(doctor_table(results, table.style()));
  if (json) json->write(doctor_json(results));
  table.check_written();
  return any_failed(results) ? kExitFailed : kExitDone;
}

}  // namespace

OldCommand doctor_command() {
  const OptionGroup output = {"Output", {{"--json", "FILE", "The findings; '-' is standard output"}}};
  return {"doctor",
          "Say what works on this machine, what does not, and the remedy",
          {output, system_file_options()},
          kDoctorExamples,
          execute_doctor};
}

}  // namespace rackgauge::cli
