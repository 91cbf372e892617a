#include "view/text/agent/history.h"

#include "base/safe_text.h"
#include "base/units.h"

namespace rackgauge::agent {

std::string sample_table(const Round& round, Style style) {
  using sources::State;
  std::string text;
  for (const auto& sample : round) {
    if (!sample->values.empty()) text += style.bold(sample->source) + '\n';
    for (size_t index = 0; const sources::Series& series : sample->series())
      text += fmt::format("  {:<78} {:>16.15g}\n", terminal_text(series.key), sample->values[index++]);
  }
  text += '\n' +
          style.bold(fmt::format("{:<12}{:<10}{:>7}{:>7}{:>10}", "source", "state", "series", "errors", "took")) + '\n';
  for (const auto& sample : round) {
    std::string state = fmt::format("{:<10}", name_of(sources::kStates, sample->state));
    if (sample->state != State::kAbsent) state = sample->state == State::kOk ? style.good(state) : style.bad(state);
    text += fmt::format("{:<12}{}{:>7}{:>7}{:>10}{}{}\n", sample->source, state, sample->values.size(),
                        sample->costs.errors,
                        sample->state == State::kStale ? "-" : format_time(sample->costs.last_duration_ns),
                        sample->reason.empty() ? "" : "  ", sample->reason);
  }
  return text;
}

std::string process_table(std::span<const Process> processes, Style style) {
  if (processes.empty())
    return "No PyTorch process that you may trace polls the agent. Start one with KINETO_USE_DAEMON=1.\n";
  std::string text = style.bold(fmt::format("{:>8}{:>8}{:>12}  {}", "pid", "user", "Slurm job", "state")) + '\n';
  for (const Process& process : processes) {
    text += fmt::format("{:>8}{:>8}{:>12}  {}\n", process.pid, process.uid,
                        process.job == 0 ? "-" : std::to_string(process.job), terminal_text(process.state));
  }
  return text;
}

std::string outcome_lines(std::span<const TraceOutcome> outcomes, Style style) {
  std::string text;
  for (const TraceOutcome& outcome : outcomes) {
    text += fmt::format("process {}: ", outcome.process.pid);
    if (outcome.file.empty()) {
      text += fmt::format("{} {}\n", style.bad("no trace:"), outcome.note);
      continue;
    }
    text += fmt::format("wrote {} ({} kB)\n", terminal_text(outcome.file), (outcome.bytes + 999) / 1000);
    if (!outcome.note.empty()) text += fmt::format("  {} {}\n", style.caution("note:"), outcome.note);
  }
  return text;
}

}  // namespace rackgauge::agent
