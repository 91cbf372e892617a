#include "agent/traces/mesa_trigger.h"
#include "base/safe_text.h"
#include "cli/common_options.h"
#include "cli/rgp/common.h"
#include "view/text/rgp/json.h"
#include "view/text/rgp/table.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kTraceRgpExamples = R"(Examples:
  MESA_VK_TRACE=rgp MESA_VK_TRACE_TRIGGER=/tmp/trigger ./game &
  rackgauge trace rgp --pid $! -o frame.rgp
  rackgauge trace rgp --trigger /tmp/trigger

Run it as the program's user; it needs no agent. Mesa's own file is left as it is.)";

constexpr Nanos kUsualTimeout = kMinute;

agent::MesaTrigger trigger_from(const Arguments& arguments) {
  const auto pid = arguments.get("--pid", [](std::string_view text) { return parse_count_within(text, 1, INT32_MAX); });
  agent::MesaTrigger trigger =
      pid ? agent::MesaTrigger::of_process(static_cast<pid_t>(*pid), system_files_from(arguments))
          : agent::MesaTrigger{*arguments.text("--trigger")};
  trigger.folder = arguments.get("--folder", parse_folder).value_or(trigger.folder);
  return trigger;
}

// Returns the name of the file to use.
std::string mend(const std::string& taken, const Arguments& arguments, const rgp::RepairOptions& options,
                 Session& session, JsonWriter& json) {
  const OpenCapture capture(taken);
  const rgp::Problems problems = analyse(capture.contents(), {.progress = options.progress}).problems;
  session.print(problem_lines(taken, problems, session.style()));
  json.open_array("problems");
  add_problems(json, taken, problems);
  json.close();
  const rgp::Repair repaired = repair(capture.require(), options);
  json.open_array("changes");
  add_changes(json, repaired.changes);
  json.close();
  add_clock_choices(json, repaired.clocks);
  session.warn_of_guesses(repaired.clocks);
  if (repaired.changes.empty() && !arguments.has("--output")) return taken;
  std::string name =
      arguments.text("--output").value_or(std::filesystem::path(taken).replace_extension(".repaired.rgp"));
  const OutputFile output(name, FileKind::capture());
  if (output.is_same_as(taken))
    throw Error("-o names the capture itself, which is never overwritten", "give 'rackgauge rgp repair' another name");
  rgp::write_interruptibly(output, repaired.bytes);
  session.print(change_lines(repaired.changes));
  session.print(fmt::format("wrote {} with {}\n", terminal_text(name), counted(repaired.changes.size(), "change")));
  return name;
}

ExitStatus execute_trace_rgp(const Arguments& arguments) {
  refuse_together(arguments, "--pid", "--trigger", "give one of them");
  if (!arguments.has("--pid") && !arguments.has("--trigger"))
    throw usage_error("there is no program to capture", "give its --pid, or its --trigger file");
  const Nanos timeout =
      arguments.get("--timeout", [](std::string_view text) { return parse_time_within(text, kMillisecond, kDay); })
          .value_or(kUsualTimeout);
  rgp::RepairOptions options{.shader = {clock_from(arguments, "--shader-clock")},
                             .memory = {clock_from(arguments, "--memory-clock")}};
  Session session(arguments, {}, arguments.has("--output") ? std::optional(FileKind::capture()) : std::nullopt);
  return session.run("rackgauge.trace-rgp/1", [&](JsonWriter& json) {
    const std::string taken = trigger_from(arguments).capture(timeout);
    json.add("capture", taken);
    session.print(fmt::format("captured {}\n", terminal_text(taken)));
    options.progress = session.progress(taken);
    const std::string file = mend(taken, arguments, options, session, json);
    json.add("file", file);
    return kExitDone;
  });
}

}  // namespace

OldCommand trace_rgp_command() {
  const OptionGroup options = {
      "Options",
      {{"--pid", "PID", "The program; its environment names its trigger file", false, 'p'},
       {"--trigger", "FILE", "Or that file"},
       {"--folder", "DIR", "Where the capture appears (the program's /tmp)"},
       {"--timeout", "TIME", "Give up after this long (60s)"},
       output_option("The mended copy (NAME.repaired.rgp beside it, if anything needs mending)"),
       json_option()}};
  return {"trace rgp",
          "Make a running Mesa program write a GPU capture, then check and mend it",
          {options, written_clock_options(), system_file_options()},
          kTraceRgpExamples,
          execute_trace_rgp};
}

}  // namespace rackgauge::cli
