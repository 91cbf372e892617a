
#include "base/units.h"
#include "view/text/print.h"
#include "view/text/text_table.h"

namespace rackgauge {
namespace {

constexpr auto kRight = TextTable::kRight;

std::string state_text(std::optional<SourceState> state, Style style) {
  const std::string_view name = state ? name_of(kSourceStates, *state) : "unknown";
  if (!state || state == SourceState::kAbsent) return std::string(name);
  return state == SourceState::kOk ? style.good(name) : style.bad(name);
}

std::string number_or_dash(int64_t number) { return number == 0 ? "-" : std::to_string(number); }

}  // namespace

void print(const AgentSample& sample, Terminal& terminal) {
  if (sample.sources.empty()) return;
  const Style style = terminal.style;
  const bool is_recorded = !sample.sources.front().errors;
  std::string text;
  if (is_recorded) {
    text = style.accent(fmt::format("{} at {}",
                                    sample.host.name.empty() ? "an unknown host" : terminal_text(sample.host.name),
                                    sample.unix_ns > 0 ? format_utc(sample.unix_ns, true) : "an unknown time")) +
           '\n';
  }
  const TextTable values({{.width = 78}, {.align = kRight, .width = 16}}, 2, 1);
  TextTable states(
      {{"source", {}, 10}, {"state", {}, 9}, {"series", kRight}, {"errors", kRight}, {"took", kRight, 8}, {}});
  for (const SourceSample& source : sample.sources) {
    if (!source.values.empty()) text += style.bold(terminal_text(source.name)) + '\n';
    for (const auto& [series, value] : source.values)
      text += values.line({terminal_text(series), std::isnan(value) ? "-" : fmt::format("{:.15g}", value)});
    states.add({terminal_text(source.name), state_text(source.state, style), std::to_string(source.values.size()),
                source.errors ? std::to_string(*source.errors) : "-",
                source.duration_ns && source.state != SourceState::kStale ? format_time(*source.duration_ns) : "-",
                terminal_text(source.reason)});
  }
  const auto is_ok = [](const SourceSample& source) { return source.state == SourceState::kOk; };
  if (!is_recorded || !std::ranges::all_of(sample.sources, is_ok)) text += '\n' + states.text(style);
  terminal.print(is_recorded ? text + '\n' : text);
}

void print(const TraceListResult& result, Terminal& terminal) {
  if (result.error) return;
  if (result.processes.empty())
    return terminal.print(
        "No PyTorch process that you may trace polls the agent. Start one with KINETO_USE_DAEMON=1.\n");
  TextTable table({{"pid", kRight, 8}, {"user", kRight, 6}, {"Slurm job", kRight, 10}, {"state"}});
  for (const PytorchProcess& process : result.processes)
    table.add({number_or_dash(process.pid), std::to_string(process.uid), number_or_dash(process.job),
               terminal_text(process.state)});
  terminal.print(table.text(terminal.style));
}

void print(const TracePytorchResult& result, Terminal& terminal) {
  const Style style = terminal.style;
  for (const PytorchTrace& trace : result.traces) {
    std::string text = trace.file.empty() ? fmt::format("{} {}", style.bad("no trace:"), terminal_text(trace.reason))
                                          : fmt::format("wrote {} ({} kB)", terminal_text(trace.file),
                                                        (trace.size_bytes + 999) / 1000);
    if (!trace.note.empty()) text += fmt::format("\n  {} {}", style.caution("note:"), terminal_text(trace.note));
    terminal.print(fmt::format("process {}: {}\n", number_or_dash(trace.pid), text));
  }
}

}  // namespace rackgauge
