#include "view/timeline/timeline.h"

#include "base/safe_text.h"
#include "cli/rgp/common.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kTimelineExamples = R"(Examples:
  rackgauge timeline bench.json node7.jsonl node8.jsonl -o run.pftrace
      A trace to open in Perfetto's UI or query with its trace processor.
  rackgauge timeline node7.jsonl torch.json.gz frame.rgp --captured-with node7.jsonl -o step.pftrace

It prints how each input was aligned. Exits with 1 if part of a capture could not be read; the rest is still written.)";

std::optional<size_t> companion_from(const Arguments& arguments, const std::vector<std::string>& files) {
  return arguments.get("--captured-with", [&](const std::string& name) -> size_t {
    const auto found = std::ranges::find_if(files, [&](const std::string& file) {
      std::error_code ignored;
      return file == name || std::filesystem::equivalent(file, name, ignored);
    });
    if (found == files.end())
      throw usage_error(fmt::format("'{}' is not among the inputs", terminal_text(name)), "name it as a FILE too");
    return found - files.begin();
  });
}

ExitStatus execute_timeline(const Arguments& arguments) {
  const std::vector<std::string> files = files_from(arguments, "FILE");
  const std::optional<size_t> companion = companion_from(arguments, files);
  Session session(arguments, files, FileKind::perfetto());
  return session.run("rackgauge.timeline/1", [&](JsonWriter& json) {
    const timeline::Timeline merged(files, companion, session.progress("the inputs"));
    uint64_t written = 0;
    session.output().write_pieces([&](const Sink& sink) {
      Buffer out([&](std::string_view piece) {
        stop_if_interrupted();
        written += piece.size();
        sink(piece);
      });
      merged.write(out, session.progress(*arguments.text("--output")));
      out.flush();
    });
    for (const std::string& warning : merged.warnings())
      session.warn(fmt::format("{} {}\n", session.warning_style().caution("warning:"), warning));
    session.print(merged.text(session.style()));
    session.print(fmt::format("wrote {}: {}\n", terminal_text(*arguments.text("--output")), counted(written, "byte")));
    merged.add_to(json);
    json.add("written_bytes", written);
    return merged.lost_contents() ? kExitFailed : kExitDone;
  });
}

}  // namespace

OldCommand timeline_command() {
  const OptionGroup options = {
      "Options",
      {{"FILE", "", "Results of bench or stat, agent recordings, RGP captures, PyTorch traces", true},
       output_option("The Perfetto trace to write; '-' is standard output"),
       {"--captured-with", "FILE", "The input on whose host and boot the RGP captures were taken (inferred)"},
       json_option()}};
  return {"timeline",
          "Merge saved results, recordings and traces into one Perfetto trace",
          {options},
          kTimelineExamples,
          execute_timeline};
}

}  // namespace rackgauge::cli
