#include "rgp/repair.h"

#include "base/safe_text.h"
#include "cli/rgp/common.h"
#include "view/text/rgp/json.h"
#include "view/text/rgp/table.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kRepairExamples = R"(Examples:
  rackgauge rgp repair frame.rgp -o mended.rgp
  rackgauge rgp repair frame.rgp -o mended.rgp --shader-clock 2200MHz --memory-clock 945MHz

It mends zero and substituted clocks, missing padding, wrong offsets and sizes, and a cut-off tail, and touches
nothing else. If an error would remain, it writes nothing and exits with 1.)";

ExitStatus execute_repair(const Arguments& arguments) {
  const std::vector<std::string> files = files_from(arguments, "FILE");
  Session session(arguments, files, FileKind::capture());
  const rgp::RepairOptions options{.shader = {clock_from(arguments, "--shader-clock")},
                                   .memory = {clock_from(arguments, "--memory-clock")},
                                   .progress = session.progress(files.front())};
  return session.run("rackgauge.rgp-repair/1", [&](JsonWriter& json) {
    json.add("file", files.front());
    json.open_array("changes");
    const OpenCapture capture(files.front());
    const rgp::Repair repaired = repair(capture.require(), options);
    rgp::write_interruptibly(session.output(), repaired.bytes);
    add_changes(json, repaired.changes);
    json.close();
    add_clock_choices(json, repaired.clocks);
    session.print(change_lines(repaired.changes));
    session.print(fmt::format("wrote {} with {}\n", terminal_text(*arguments.text("--output")),
                              counted(repaired.changes.size(), "change")));
    session.warn_of_guesses(repaired.clocks);
    return kExitDone;
  });
}

}  // namespace

OldCommand rgp_repair_command() {
  const OptionGroup options = {"Options", {{"FILE", "", "A capture"}, output_option("The mended copy"), json_option()}};
  return {"rgp repair",
          "Write a mended copy of a GPU capture",
          {options, written_clock_options()},
          kRepairExamples,
          execute_repair};
}

}  // namespace rackgauge::cli
