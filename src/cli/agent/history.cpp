#include "agent/client.h"
#include "cli/agent/options.h"
#include "cli/commands.h"
#include "runner/runner.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kHistoryExamples = R"(Examples:
  rackgauge history --last 30s -o just-now.jsonl
  rackgauge history --from $(date -d 14:05 +%s) --to $(date -d 14:06 +%s) --only rdma,cpu

The lines are those of 'rackgauge agent --record'.)";

struct HistoryPlan {
  std::optional<Nanos> last;
  Nanos from_unix_ns = 0;
  Nanos to_unix_ns = unix_ns();
  std::vector<const sources::SourceInfo*> only;
  std::string output_name = "-";
  std::string socket;
  const OutputFile* output = nullptr;
};

Nanos parse_unix_time(std::string_view text) {
  const double seconds = parse_number<double>(trim(text)).value_or(-1);
  if (!std::isfinite(seconds) || seconds < 0 || seconds > to_seconds(kNever))
    throw usage_error(fmt::format("'{}' is not a Unix time", text), "give seconds, as from: date -d 14:05 +%s");
  return std::llround(seconds * kSecond);
}

void declare_history(Options& options, HistoryPlan& plan) {
  const Parser<Nanos> unix_time{"SECONDS", parse_unix_time};
  options.add("--last", plan.last, Parser<Nanos>{"TIME", parse_time},
              "This long before now, or before --to (all that it has)");
  options.add("--from", plan.from_unix_ns, unix_time, "From this Unix time");
  options.add("--to", plan.to_unix_ns, unix_time, "Up to this one (now)");
  options.add_lists("--only", plan.only, {"", parse_source}, "Only these sources");
  options.add("--output", plan.output_name, parsers::text("FILE"), "Where the lines go")
      .with_letter('o')
      .with_default("standard output");
  options.add("--json", plan.output_name, parsers::text("FILE"), "The same").with_default("");
  options.add("--socket", plan.socket, parsers::text("PATH"), "The agent's control socket");
}

void complete_history(HistoryPlan& plan, Options& options, Files& files) {
  options.refuse_together("--last", "--from", "give one of them");
  options.refuse_together("--output", "--json", "they mean the same");
  if (plan.last) plan.from_unix_ns = plan.to_unix_ns - *plan.last;
  if (plan.from_unix_ns > plan.to_unix_ns)
    throw usage_error("--from is later than --to", "give the earlier time first");
  plan.output = &files.writes(options.given("--json") ? "--json" : "--output", plan.output_name, FileKind::recording());
}

void fetch_history(const HistoryPlan& plan, NoResult& /*result*/, Runner& /*runner*/) {
  std::vector<std::string> names(plan.only.size());
  std::ranges::transform(plan.only, names.begin(), &sources::SourceInfo::name);
  plan.output->write_pieces(
      [&](const Sink& sink) { agent::Client(plan.socket).history(plan.from_unix_ns, plan.to_unix_ns, names, sink); });
}

}  // namespace

Command history_command() {
  return make_command<HistoryPlan, NoResult>(
      {.info = {"history", "Fetch what the agent saw just now, as lines of JSON", kHistoryExamples},
       .declare = declare_history,
       .complete = complete_history,
       .run = fetch_history});
}

}  // namespace rackgauge::cli
