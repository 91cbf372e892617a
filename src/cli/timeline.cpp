#include "timeline/timeline.h"

#include "base/safe_text.h"
#include "runner/runner.h"
#include "view/text/timeline.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kTimelineExamples = R"(Examples:
  rackgauge timeline bench.json node7.jsonl node8.jsonl -o run.pftrace
      A trace to open in Perfetto's UI or query with its trace processor.
  rackgauge timeline node7.jsonl torch.json.gz frame.rgp --captured-with node7.jsonl -o step.pftrace

It prints how each input was aligned. Exits with 1 if part of a capture could not be read; the rest is still written.)";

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
                "Results of bench or stat, agent recordings, RGP captures, PyTorch traces")
      .required()
      .input();
  options.add("--output", plan.output.name, parsers::text("OUT"), "The Perfetto trace to write; '-' is standard output")
      .with_letter('o')
      .required();
  // Options are set in the order of their declaration, so the files are known by then.
  options
      .add_action("--captured-with", "FILE", "The input on whose host and boot the RGP captures were taken",
                  [&plan](std::string_view name) { plan.captured_with = find_timeline_input(plan.files, name); })
      .with_default("inferred");
}

}  // namespace

Command timeline_command() {
  return make_command<timeline::Plan, TimelineResult>({
      .info = {"timeline", "Merge saved results, recordings and traces into one Perfetto trace", kTimelineExamples},
      .declare = declare_timeline,
      .complete =
          [](timeline::Plan& plan, Options&, Files& files) {
            plan.output.file = &files.writes("--output", plan.output.name, FileKind::perfetto());
          },
      .run = [](const timeline::Plan& plan, TimelineResult& result, Runner& runner) { merge(plan, result, runner); },
      .print = print,
  });
}

}  // namespace rackgauge::cli
