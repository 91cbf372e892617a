#include "view/text/history.h"

#include "agent/client.h"
#include "agent/outputs/recording_file.h"
#include "base/json/codec.h"
#include "base/recording_format.h"
#include "base/time_range.h"
#include "cli/agent/options.h"
#include "cli/commands.h"
#include "result/catalog.h"
#include "runner/runner.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kHistoryExamples = R"(Examples:
  rackgauge history --last 30s                        what changed, as a table
  rackgauge history --from 14:05 --to 14:06 --only rdma,cpu
  rackgauge history --last 30s -o just-now.jsonl.zst
  rackgauge history --table | grep eth0

On a terminal the output is a table. In a pipe or a file it is JSON lines, as 'rackgauge agent --record' writes.)";

struct HistoryPlan {
  TimeRange range;
  std::vector<const sources::SourceInfo*> only;
  bool as_table = false;
  bool lists_all = false;
  std::string output_name = "-";
  std::string socket;
  const OutputFile* output = nullptr;  // Null for the table.
};

void declare_history(Options& options, HistoryPlan& plan) {
  declare_time_range(options, plan.range, "now");
  options.add_lists("--only", plan.only, {"", parse_source}, "Show only these sources");
  options.add_switch("--table", plan.as_table, "Print the table even if the output is a pipe");
  options.add_switch("--all", plan.lists_all, "Print the table, including the series that did not change");
  options.add("--output", plan.output_name, parsers::text("FILE"), "Write JSON lines here; a .zst name compresses them")
      .with_letter('o')
      .with_default("standard output, unless it is a terminal");
  options.add("--json", plan.output_name, parsers::text("FILE"), "The same as --output").with_default("");
  options.add("--socket", plan.socket, parsers::text("PATH"), "The agent's control socket");
}

void complete_history(HistoryPlan& plan, Options& options, Files& files) {
  check_time_range(options, plan.range);
  options.refuse_together("--output", "--json", "the two options mean the same, so give only one");
  const char* const option = options.given("--json") ? "--json" : "--output";
  for (const char* table : {"--table", "--all"})
    options.refuse_together(table, option, "a file gets JSON lines; to save the table, redirect it with >");
  if (plan.as_table || plan.lists_all || (!options.given(option) && isatty(STDOUT_FILENO) == 1)) return;
  naming(option, [&] { agent::check_recording_name(plan.output_name); });
  plan.output = &files.writes(option, plan.output_name, FileKind::recording());
  if (!plan.output->is_standard_output() && agent::is_being_recorded(plan.output_name))
    throw usage_error(fmt::format("an agent is recording to '{}'", terminal_text(plan.output_name)),
                      "name another file");
}

void fetch_lines(const HistoryPlan& plan, const Sink& sink) {
  std::vector<std::string> names(plan.only.size());
  std::ranges::transform(plan.only, names.begin(), &sources::SourceInfo::name);
  const Nanos now = unix_ns();
  agent::Client(plan.socket).history(plan.range.resolve({0, now}), names, sink);
}

void fetch_compressed(const HistoryPlan& plan, const Sink& sink) {
  agent::LineCompressor compressor;
  std::string_view frame_end;
  fetch_lines(plan, [&](std::string_view line) {
    const agent::LineCompressor::Packed packed = compressor.add(line);
    if (packed.starts_frame) sink(frame_end);
    sink(packed.bytes.substr(0, packed.bytes.size() - kFrameEnd.size()));
    frame_end = kFrameEnd;
  });
  sink(frame_end);
}

void fetch_history(const HistoryPlan& plan, NoResult& /*result*/, Runner& runner) {
  if (plan.output != nullptr) {
    const auto fetch = is_named_as_zstd(plan.output_name) ? fetch_compressed : fetch_lines;
    return plan.output->write_pieces([&](const Sink& sink) { fetch(plan, sink); });
  }
  HistorySummary summary;
  fetch_lines(plan, [&](std::string_view line) {
    AgentSample sample;
    read_json(line, result_type(AgentSample::kName), &sample);
    summary.add(sample);
  });
  runner.terminal().print(summary.text(plan.lists_all, runner.terminal().style));
}

}  // namespace

Command history_command() {
  return make_command<HistoryPlan, NoResult>(
      {.info = {"history", "Show the agent's recent samples, or save them as JSON lines", kHistoryExamples},
       .declare = declare_history,
       .complete = complete_history,
       .run = fetch_history});
}

}  // namespace rackgauge::cli
