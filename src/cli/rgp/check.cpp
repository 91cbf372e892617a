#include "cli/rgp/common.h"
#include "view/text/rgp/json.h"
#include "view/text/rgp/table.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kCheckExamples = R"(Examples:
  rackgauge rgp check frame.rgp
  rackgauge rgp check captures/ --json -

Exits with 1 if any problem is an error, and with 0 if there are only warnings.)";

ExitStatus execute_check(const Arguments& arguments) {
  const std::vector<std::string> files = captures_from(arguments, "FILE");
  Session session(arguments, files);
  return session.run("rackgauge.rgp-check/1", [&](JsonWriter& json) {
    uint64_t errors = 0;
    uint64_t warnings = 0;
    json.add("files", files.size());
    json.open_array("problems");
    require_captures(files);
    for (const std::string& file : files) {
      stop_if_interrupted();
      const OpenCapture capture(file);
      const rgp::Problems problems = analyse(capture.contents(), {.progress = session.progress(file)}).problems;
      session.print(problem_lines(file, problems, session.style()));
      add_problems(json, file, problems);
      for (const rgp::Problem& problem : problems.list())
        ++(problem.severity == rgp::Severity::kError ? errors : warnings);
    }
    session.print(fmt::format("{}: {}, {}\n", counted(files.size(), "file"), counted(errors, "error"),
                              counted(warnings, "warning")));
    return errors == 0 ? kExitDone : kExitFailed;
  });
}

}  // namespace

OldCommand rgp_check_command() {
  const OptionGroup options = {"Options",
                               {{"FILE", "", "Captures, bare streams, or folders of them", true}, json_option()}};
  return {"rgp check", "Name each problem of a GPU capture, and its remedy", {options}, kCheckExamples, execute_check};
}

}  // namespace rackgauge::cli
