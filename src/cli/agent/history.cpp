#include <cmath>

#include "agent/client.h"
#include "base/units.h"
#include "cli/cpu/shared.h"
#include "sources/registry.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kHistoryExamples = R"(Examples:
  rackgauge history --last 30s -o just-now.jsonl
  rackgauge history --from $(date -d 14:05 +%s) --to $(date -d 14:06 +%s) --only rdma,cpu

The lines are those of 'rackgauge agent --record'.)";

Nanos parse_unix_time(std::string_view text) {
  const std::optional<double> seconds = sources::to_number(trim(text));
  if (!seconds || !std::isfinite(*seconds) || *seconds < 0 || *seconds > to_seconds(kNever))
    throw usage_error(fmt::format("'{}' is not a Unix time", text), "give seconds, as from: date -d 14:05 +%s");
  return std::llround(*seconds * kSecond);
}

ExitStatus execute_history(const Arguments& arguments) {
  refuse_together(arguments, "--last", "--from", "give one of them");
  refuse_together(arguments, "--output", "--json", "they mean the same");
  const std::optional<Nanos> last = arguments.get("--last", parse_time);
  const Nanos to = arguments.get("--to", parse_unix_time).value_or(unix_ns());
  const Nanos from = last ? to - *last : arguments.get("--from", parse_unix_time).value_or(0);
  if (from > to) throw usage_error("--from is later than --to", "give the earlier time first");
  std::vector<std::string> wanted = names_from(arguments, "--only");
  for (std::string& name : wanted) name = find_named(sources::all_sources(), name).name;
  const OutputFile output(arguments.text("--output").value_or(arguments.text("--json").value_or("-")),
                          FileKind::recording());
  const agent::Client client(arguments.text("--socket").value_or(""));
  output.write_pieces([&](const Sink& sink) {
    if (client.history(from, to, wanted, sink) == 0)
      throw Error("the agent has no sample of that time",
                  "ask for a later or longer one, or give the agent more --history");
  });
  return kExitDone;
}

}  // namespace

OldCommand history_command() {
  const OptionGroup options = {"Options",
                               {{"--last", "TIME", "This long before now, or before --to (all that it has)"},
                                {"--from", "SECONDS", "From this Unix time"},
                                {"--to", "SECONDS", "Up to this one (now)"},
                                {"--only", "LIST", "Only these sources", true},
                                {"--output", "FILE", "Where the lines go (standard output)", false, 'o'},
                                {"--json", "FILE", "The same"},
                                {"--socket", "PATH", "The agent's control socket"}}};
  return {
      "history", "Fetch what the agent saw just now, as lines of JSON", {options}, kHistoryExamples, execute_history};
}

}  // namespace rackgauge::cli
