
#include "base/time_range.h"
#include "base/units.h"
#include "view/text/print.h"

namespace rackgauge {
namespace {

std::string describe_trace_clock(const TimelineResult& result) {
  if (!result.reference || *result.reference >= result.inputs.size()) return "The trace is empty.";
  if (result.closed_gaps_ns > 0)
    return fmt::format("The trace leaves out {} in which nothing was recorded; --keep-gaps keeps it on one clock.",
                       format_long_time(result.closed_gaps_ns));
  if (result.clock == TimelineClock::kWall) return "Times are nanoseconds since 1970.";
  const TimelineInput& reference = result.inputs[*result.reference];
  const Nanos shift = reference.shift_ns.value_or(0);
  return fmt::format("Times are on the {}clock of '{}'{}.",
                     reference.alignment == ClockSync::kMonotonic ? "monotonic " : "", terminal_text(reference.file),
                     shift == 0 ? "" : fmt::format(", plus {} so that none is negative", format_time(shift)));
}

}  // namespace

std::string input_title(const TimelineInput& input, std::string_view file) {
  return terminal_text(fmt::format("{} ({}{}{})", file, input.kind, input.host.empty() ? "" : " on ", input.host));
}

void print(const TimelineResult& result, Terminal& terminal) {
  if (result.error) return;
  for (const std::string& warning : result.warnings) terminal.warning(warning);
  // A trace has no negative times, but an edited file may, and a difference must not overflow.
  const auto start = [](const TimelineInput& input) { return std::max<Nanos>(input.start_ns.value_or(kNever), 0); };
  Nanos origin = kNever;
  for (const TimelineInput& input : result.inputs) origin = std::min(origin, start(input));
  std::string text;
  for (const TimelineInput& input : result.inputs) {
    text += terminal.style.bold(input_title(input, input.file));
    if (input.start_ns && input.duration_ns)
      text += fmt::format(": from {}, for {}", format_time(start(input) - origin), format_time(*input.duration_ns));
    const std::string explanation = terminal_text(input.explanation);
    text += fmt::format("\n    {}\n",
                        input.alignment == ClockSync::kApart ? terminal.style.caution(explanation) : explanation);
  }
  terminal.print(fmt::format("{}{}\nwrote {}{}\n", text, describe_trace_clock(result),
                             result.output.empty() ? "a file" : terminal_text(result.output),
                             result.written_bytes ? ": " + counted(*result.written_bytes, "byte") : ""));
}

}  // namespace rackgauge
