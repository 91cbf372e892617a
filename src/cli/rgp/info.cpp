#include "cli/common_options.h"
#include "cli/rgp/common.h"
#include "rgp/limits.h"
#include "view/text/rgp/json.h"
#include "view/text/rgp/table.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kInfoExamples = R"(Examples:
  rackgauge rgp info frame.rgp
  rackgauge rgp info captures/ --json all.json

Exits with 1 if part of a file could not be read. The rest is still shown.)";

constexpr uint64_t kDefaultTop = 10;
constexpr uint64_t kMostTop = 1000;

// Returns whether all of it could be read.
bool describe(const std::string& file, rgp::SummaryOptions options, Session& session, JsonWriter& json) {
  const OpenCapture capture(file);
  const rgp::Contents& contents = capture.contents();
  options.progress = session.progress(file);
  const rgp::Summary summary = summarise(contents, options);
  const rgp::Analysis& analysis = summary.analysis;
  if (contents.container != rgp::Container::kNone)
    session.print(summary_table(file, contents, summary, session.style()));
  session.warn(problem_lines(file, analysis.problems, session.warning_style()));
  session.warn(assumed_clock_warning(rgp::ClockKind::kShader, analysis.timing.fixed_clock, session.warning_style()));
  if (session.wants_json()) add_summary(json, file, contents, summary);
  return !analysis.problems.lost_contents();
}

ExitStatus execute_info(const Arguments& arguments) {
  const auto parse_top = [](std::string_view text) { return parse_count_within(text, 1, kMostTop); };
  const std::vector<std::string> files = captures_from(arguments, "FILE");
  Session session(arguments, files);
  const rgp::SummaryOptions options{.shader_hz = clock_from(arguments, "--shader-clock"),
                                    .longest = arguments.get("--top", parse_top).value_or(kDefaultTop),
                                    .listed_dispatches = session.wants_json() ? rgp::limits::kMaxListedDispatches : 0};
  return session.run("rackgauge.rgp-info/1", [&](JsonWriter& json) {
    // The shape of the document follows the command line, not how many files a folder happens to hold.
    if (files.size() == 1 && files == files_from(arguments, "FILE")) {
      return describe(files.front(), options, session, json) ? kExitDone : kExitFailed;
    }
    json.open_array("captures");
    require_captures(files);
    bool all_read = true;
    for (const std::string& file : files) {
      stop_if_interrupted();
      if (&file != files.data()) session.print("\n");
      json.open_object();
      const bool read = describe(file, options, session, json);
      json.add("status", read ? "ok" : "failed");
      json.close();
      all_read = all_read && read;
    }
    return all_read ? kExitDone : kExitFailed;
  });
}

}  // namespace

OldCommand rgp_info_command() {
  const OptionGroup options = {"Options",
                               {{"FILE", "", "Captures, bare streams, or folders of them", true},
                                {"--top", "N", "How many of the longest dispatches and barriers to show (10)"},
                                timing_clock_option(),
                                json_option()}};
  return {"rgp info", "Say what is in a GPU capture, and where its time went", {options}, kInfoExamples, execute_info};
}

}  // namespace rackgauge::cli
