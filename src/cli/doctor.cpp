#include "check/doctor.h"

#include "capture/isa.h"
#include "mesh/launch/mpi_check.h"
#include "runner/runner.h"
#include "view/html/report.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kDoctorExamples = R"(Examples:
  rackgauge doctor
  rackgauge doctor --json -

Exits with status 1 if a check fails, and with status 0 if there are only warnings.)";

void run_doctor(const SystemFiles& files, DoctorResult& result, Runner& /*runner*/) {
  check_machine(files, result);
  result.add(html::check_charts());
  result.add(mesh::check_mpi());
  result.add(capture::check_disassembler());
}

}  // namespace

Command doctor_command() {
  return make_command<SystemFiles, DoctorResult>(
      {.info = {"doctor", "Report which features of rackgauge work on this machine, and how to fix the rest",
                kDoctorExamples},
       .declare = add_system_file_options,
       .run = run_doctor,
       .print = print});
}

}  // namespace rackgauge::cli
