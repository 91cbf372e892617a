#include <fmt/format.h>

#include "base/units.h"
#include "view/text/print.h"
#include "view/text/text_table.h"

namespace rackgauge {
namespace rgp_text {
namespace {

constexpr size_t kMostStreamRows = 64;
constexpr size_t kMostCounterRows = 40;
constexpr size_t kIndent = 2;
using enum TextTable::Align;

std::string comma_list(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text.append(text.empty() || part.empty() ? "" : ", ").append(part);
  return text;
}

std::string count_cell(std::optional<uint64_t> count) { return count ? std::to_string(*count) : "-"; }
std::string time_cell(std::optional<Nanos> time) { return time ? format_time(*time) : "-"; }
std::string megahertz(std::optional<uint64_t> hz) { return hz ? fmt::format("{:.0f} MHz", *hz / 1e6) : ""; }

std::string section(std::string_view title, const TextTable& table, Style style) {
  return fmt::format("\n{}\n{}", style.bold(title), table.text());
}

std::string rest_line(size_t all, size_t shown) {
  return all > shown ? fmt::format("  and {} more, which --json lists\n", all - shown) : "";
}

std::string describe_choice(const RgpClockChoice& choice) {
  constexpr auto kReasons =
      std::to_array<Named<rgp::ClockSource>>({{"as given", rgp::ClockSource::kGiven},
                                              {"recovered from the trace", rgp::ClockSource::kRecovered},
                                              {"the device's peak", rgp::ClockSource::kDevice},
                                              {"assumed", rgp::ClockSource::kAssumed},
                                              {"as reported", rgp::ClockSource::kCapture}});
  return comma_list({megahertz(choice.hz), std::string(name_of(kReasons, choice.source))});
}

std::string describe_file(const RgpSummary& capture) {
  const std::string format = capture.container == RgpContainer::kRdf ? "RDF " : "RGP ";
  const std::string versioned = capture.container ? format + terminal_text(capture.container_version) : "";
  return comma_list({capture.container == RgpContainer::kBareStream ? "bare stream" : versioned,
                     capture.size_bytes ? counted(*capture.size_bytes, "byte") : ""});
}

std::string describe_chunks(const std::vector<RgpChunk>& chunks) {
  constexpr size_t kMostKinds = 24;
  std::map<std::string_view, size_t> counts;
  for (const RgpChunk& chunk : chunks) ++counts[chunk.name];
  std::vector<std::string> parts;
  for (const auto& [name, count] : counts) {
    if (parts.size() < kMostKinds) parts.push_back(terminal_text(name) + (count > 1 ? fmt::format(" x{}", count) : ""));
  }
  return comma_list(parts) + (counts.size() > kMostKinds ? ", ..." : "");
}

std::string describe_device(const RgpDevice& device) {
  const std::string units =
      device.compute_units_per_engine == 0 ? "" : " of " + counted(device.compute_units_per_engine, "CU");
  return comma_list({terminal_text(device.name), terminal_text(device.generation),
                     device.shader_engines == 0 ? "" : counted(device.shader_engines, "shader engine") + units,
                     device.memory_bytes == 0 ? "" : format_size(device.memory_bytes)});
}

std::string describe_clock(const RgpClock& clock) {
  return comma_list({megahertz(clock.hz), std::string(name_of(rgp::kClockOrigins, clock.origin))}) +
         (clock.recovered_hz ? fmt::format("; {} recovered from the trace", megahertz(clock.recovered_hz)) : "");
}

// The clock that the times use comes first, and then what the capture says, if that is another.
std::string describe_shader_clock(const RgpSummary& capture) {
  const RgpClock& stated = capture.clocks.shader;
  const std::optional<RgpClockChoice> used = capture.clock_of_times();
  if (!used) return describe_clock(stated);
  if (used->source == rgp::ClockSource::kCapture || !capture.device) return describe_choice(*used);
  if (!stated.hz) return describe_choice(*used) + "; the capture has none";
  return fmt::format("{}; the capture {} {}", describe_choice(*used),
                     stated.origin == rgp::ClockOrigin::kSubstituted ? "has a substitute," : "reports",
                     megahertz(stated.hz));
}

std::string describe_busy_time(const RgpBusyTime& busy) {
  const double share = busy.traced_ns > 0 ? static_cast<double>(busy.busy_ns) / static_cast<double>(busy.traced_ns) : 0;
  return fmt::format("{} ({}) of the {} traced on {}", format_time(busy.busy_ns), format_percent(share),
                     format_time(busy.traced_ns), counted(busy.shader_engines, "shader engine"));
}

std::string describe_time(const RgpSummary& capture) {
  const RgpTiming& timing = capture.timing;
  std::string clock = "timed by real-time tokens";
  if (timing.fixed_clock) {
    clock = fmt::format("{} at {}", capture.clocks.shader.recovered_hz ? clock + ", or where there are none" : "timed",
                        describe_choice(*timing.fixed_clock));
  }
  return comma_list(
      {time_cell(capture.duration_ns) + " in " + counted(capture.traces, "trace"), timing.origin.empty() ? "" : clock});
}

std::string describe_work(const RgpSummary& capture) {
  const auto part = [](const RgpTotal& total, std::string_view one, std::string_view many) {
    if (total.count.value_or(0) == 0) return std::string();
    return fmt::format("{} {}{}", count_cell(total.count), total.count == 1U ? one : many,
                       total.duration_ns.value_or(0) == 0 ? "" : fmt::format(" ({})", time_cell(total.duration_ns)));
  };
  const RgpTotals& totals = capture.totals;
  const std::optional<double> waves = capture.waves();
  return comma_list({part(totals.dispatch, "dispatch", "dispatches"), part(totals.draw, "draw", "draws"),
                     part(totals.barrier, "barrier", "barriers"),
                     part(totals.user_region, "user region", "user regions"),
                     part(totals.user_instant, "user instant", "user instants"),
                     waves ? fmt::format("{:.0f} wave{}", *waves, *waves == 1 ? "" : "s") : ""});
}

// A command is never broken or followed by a full stop, so that it can be pasted.
std::string remedy_lines(const std::string& text) {
  constexpr std::string_view kLabel = "  remedy:";
  const RgpRemedy remedy(text);
  const std::string command = terminal_text(remedy.command);
  if (remedy.words.empty()) return fmt::format("{} {}\n", kLabel, command);
  return fmt::format("{}{}{}", kLabel, wrapped(terminal_text(remedy.words), kLabel.size()),
                     command.empty() ? "" : fmt::format("    {}\n", command));
}

std::string findings_text(const std::vector<Finding>& findings, Style style) {
  std::string text;
  for (const Finding& finding : findings) {
    const std::string label =
        fmt::format("{} [{}]:", name_of(kSeverities, finding.severity), terminal_text(finding.code));
    text += (finding.severity == Severity::kNote ? label : style.caution(label)) +
            wrapped(terminal_text(finding.message), label.size()) + remedy_lines(finding.remedy);
  }
  return text.empty() ? text : '\n' + text + '\n';
}

std::string overview(const RgpSummary& capture, Style style) {
  TextTable table(std::vector<TextTable::Column>(2));
  for (const auto& [label, words] : describe_capture(capture)) table.add({label, words});
  return style.bold(terminal_text(capture.file)) + '\n' + findings_text(capture.judgement.findings, style) +
         table.text();
}

std::string event_table(std::string_view title, const std::vector<RgpEvent>& events, std::optional<Nanos> origin,
                        Style style) {
  if (events.empty()) return {};
  const bool has_waves = events.front().launch.has_value();
  std::vector<TextTable::Column> columns = {{"duration", kRight, 10}, {"start", kRight, 9}};
  if (has_waves) columns.insert(columns.end(), {{"waves", kRight, 8}, {"groups", kRight, 13}});
  columns.push_back({"name"});
  TextTable table(std::move(columns), kIndent);
  for (const RgpEvent& event : events) {
    // A saved file may hold any two times, and their difference must not overflow.
    const auto bounded = [](Nanos time) { return std::clamp(time, -kNever, kNever); };
    TextTable::Row row = {(event.complete || !event.duration_ns ? "" : ">") + time_cell(event.duration_ns),
                          event.start_ns && origin ? format_time(bounded(*event.start_ns) - bounded(*origin)) : "-"};
    if (const RgpLaunch launch = event.launch.value_or(RgpLaunch()); has_waves) {
      const bool has_groups = !launch.groups.empty() && launch.groups.front() != 0;
      row.insert(row.end(),
                 {count_cell(launch.waves), has_groups ? fmt::to_string(fmt::join(launch.groups, "x")) : "-"});
    }
    row.push_back(terminal_text(event.name));
    table.add(std::move(row));
  }
  return section(title, table, style);
}

std::string pipeline_table(const std::vector<RgpPipeline>& pipelines, Style style) {
  if (std::ranges::none_of(pipelines, [](const RgpPipeline& row) { return row.total.count > 1U; })) return {};
  TextTable table({{"total", kRight, 10}, {"count", kRight, 9}, {"hash", kLeft, 18}, {"name"}}, kIndent);
  for (const auto& [name, hash, total] : pipelines)
    table.add({time_cell(total.duration_ns), count_cell(total.count), terminal_text(hash), terminal_text(name)});
  return section("Time by pipeline", table, style);
}

std::string stream_table(const std::vector<RgpStream>& streams, Style style) {
  if (streams.empty()) return {};
  TextTable table({{"engine", kRight},
                   {"tokens", kRight},
                   {"bytes", kRight, 10},
                   {"waves", kRight, 9},
                   {"cycles", kRight, 13},
                   {"busy cycles", kRight},
                   {"peak waves", kRight},
                   {"mean waves", kRight},
                   {"of slots", kRight, 9}},
                  kIndent);
  for (const RgpStream& stream : std::span(streams).first(std::min(streams.size(), kMostStreamRows))) {
    table.add({count_cell(stream.shader_engine), stream.generation.empty() ? "-" : terminal_text(stream.generation),
               count_cell(stream.size_bytes), count_cell(stream.waves), count_cell(stream.last_cycle),
               count_cell(stream.busy_cycles), count_cell(stream.peak_waves),
               stream.mean_waves ? fmt::format("{:.1f}", *stream.mean_waves) : "-",
               stream.occupancy ? fmt::format("{:.1f}%", 100 * *stream.occupancy) : "-"});
  }
  return section("Waves and occupancy", table, style) + rest_line(streams.size(), kMostStreamRows);
}

std::string instruction_table(const RgpSummary& capture, Style style) {
  if (capture.instructions.empty()) return {};
  TextTable table({{"", kLeft, 13}, {"", kRight, 12}, {"", kRight, 6}}, kIndent);
  for (const auto& [name, count, share] : capture.instruction_mix())
    table.add({terminal_text(name), count_cell(count), fmt::format("{:.1f}%", 100 * share)});
  return section("Instruction mix, of the units that were traced", table, style);
}

std::string stall_table(const RgpStalls& stalls, Style style) {
  TextTable table({{"", kLeft, 13}, {"", kRight, 12}, {}}, kIndent);
  for (const auto& [name, stall] :
       {std::pair("issue", stalls.issue), {"trace", stalls.trace}, {"power", stalls.power}}) {
    if (stall.count != 0)
      table.add({name, count_cell(stall.count), stall.cycles ? "for " + counted(*stall.cycles, "cycle") : ""});
  }
  return table.text().empty() ? "" : section("Stalls", table, style);
}

std::string counter_table(const std::vector<RgpCounter>& counters, Style style) {
  if (counters.empty()) return {};
  const auto cell = [](std::optional<double> value) { return value ? fmt::format("{:.6g}", *value) : "-"; };
  TextTable table({{"samples", kRight, 8},
                   {"min", kRight, 11},
                   {"mean", kRight, 11},
                   {"max", kRight, 11},
                   {"unit", kLeft, 7},
                   {"name"}},
                  kIndent);
  for (const RgpCounter& counter : std::span(counters).first(std::min(counters.size(), kMostCounterRows))) {
    table.add({count_cell(counter.samples), cell(counter.min), cell(counter.mean), cell(counter.max),
               terminal_text(counter.unit), terminal_text(counter.name)});
  }
  return section("Counters", table, style) + rest_line(counters.size(), kMostCounterRows);
}

std::string problem_lines(const RgpProblem& problem, Style style) {
  const std::string file = terminal_text(problem.file);
  const std::string_view severity = name_of(kSeverities, problem.severity);
  return fmt::format("{}: {}{}: {} [{}]\n{}", file, problem.offset ? fmt::format("offset {}: ", *problem.offset) : "",
                     problem.severity == Severity::kError ? style.bad(severity) : style.caution(severity),
                     terminal_text(problem.message), terminal_text(problem.rule), remedy_lines(problem.remedy)) +
         (problem.omitted_after == 0 ? "" : fmt::format("{}: and {} more\n", file, problem.omitted_after));
}

// Prints the problems that are new. The first of them is the terminal's part number `first_part`.
void print_problems(const std::vector<RgpProblem>& problems, size_t first_part, Terminal& terminal) {
  for (size_t index = std::max(terminal.parts_printed, first_part) - first_part; index < problems.size(); ++index) {
    if (terminal.is_new(first_part + index)) terminal.print(problem_lines(problems[index], terminal.style));
  }
}

void warn_if_assumed(const RgpClockChoice& choice, std::string_view clock, Terminal& terminal) {
  if (choice.source != rgp::ClockSource::kAssumed) return;
  terminal.warning(fmt::format("the {} clock is unknown and {} is assumed, so {} are only relative; --{}-clock sets it",
                               clock, choice.hz ? megahertz(choice.hz) : "one",
                               clock == "shader" ? "times" : "memory times and rates", clock));
}

void warn_of_clocks(const std::optional<RgpClockChoices>& clocks, Terminal& terminal) {
  if (!clocks) return;
  warn_if_assumed(clocks->shader, "shader", terminal);
  warn_if_assumed(clocks->memory, "memory", terminal);
}

void warn_of_problems(const std::vector<RgpProblem>& problems, const RgpTiming& timing, Terminal& terminal) {
  rackgauge::warn_of_problems(problems, terminal);
  if (timing.fixed_clock) warn_if_assumed(*timing.fixed_clock, "shader", terminal);
}

void print_capture(const RgpSummary& capture, Terminal& terminal) {
  const Style style = terminal.style;
  // A file that is no capture has only its problems.
  if (capture.container || capture.problems.empty()) {
    terminal.print(overview(capture, style) +
                   event_table("Longest dispatches and draws", capture.longest_dispatches, capture.start_ns, style) +
                   pipeline_table(capture.pipelines, style) +
                   event_table("Longest barriers", capture.longest_barriers, capture.start_ns, style) +
                   event_table("Longest user regions", capture.longest_user_regions, capture.start_ns, style) +
                   stream_table(capture.streams, style) + instruction_table(capture, style) +
                   stall_table(capture.stalls, style) + counter_table(capture.counters, style));
  }
  warn_of_problems(capture.problems, capture.timing, terminal);
}

// "wrote NAME". The results of earlier releases do not name their output.
std::string wrote(const std::string& output) { return "wrote " + (output.empty() ? "a file" : terminal_text(output)); }

void print_changes(const RgpRepair& repair, Terminal& terminal) {
  std::string text;
  for (const RgpChange& change : repair.changes)
    text +=
        fmt::format("offset {}: {} [{}]\n", change.offset, terminal_text(change.message), terminal_text(change.rule));
  terminal.print(fmt::format("{}{} with {}\n", text, wrote(repair.output), counted(repair.changes.size(), "change")));
}

template <typename Row>
void print_row_count(const Rows<Row>& rows, std::string_view title, const RgpTiming& timing, Terminal& terminal) {
  uint64_t count = 0;
  rows.for_each([&](const Row&) { ++count; });
  terminal.print(fmt::format("{}: {}, with {} times\n", title, count,
                             timing.origin.empty() ? "unknown" : terminal_text(timing.origin)));
  warn_of_problems({}, timing, terminal);
}

}  // namespace
}  // namespace rgp_text

void warn_of_problems(const std::vector<RgpProblem>& problems, Terminal& terminal) {
  for (const RgpProblem& problem : problems) terminal.warn(rgp_text::problem_lines(problem, terminal.warning_style));
}

Dictionary<std::string> describe_capture(const RgpSummary& capture) {
  Dictionary<std::string> lines = {{"File", rgp_text::describe_file(capture)}};
  if (!capture.chunks.empty()) lines.emplace_back("Chunks", rgp_text::describe_chunks(capture.chunks));
  if (capture.device) lines.emplace_back("Device", rgp_text::describe_device(*capture.device));
  if (!capture.api.empty()) lines.emplace_back("API", terminal_text(capture.api));
  lines.emplace_back("Shader clock", rgp_text::describe_shader_clock(capture));
  lines.emplace_back("Memory clock", rgp_text::describe_clock(capture.clocks.memory));
  if (capture.traces != 0) {
    lines.emplace_back("Time", rgp_text::describe_time(capture));
    lines.emplace_back("Work", rgp_text::describe_work(capture));
  }
  if (capture.busy) lines.emplace_back("Busy", rgp_text::describe_busy_time(*capture.busy));
  return lines;
}

void print(const RgpInfoResult& result, Terminal& terminal) {
  if (!result.captures) {
    if (result.capture && terminal.is_new(0)) rgp_text::print_capture(*result.capture, terminal);
    return;
  }
  for (size_t index = terminal.parts_printed; index < result.captures->size() && terminal.is_new(index); ++index) {
    if (index > 0) terminal.print("\n");
    rgp_text::print_capture((*result.captures)[index].summary, terminal);
  }
}

void print(const RgpCheckResult& result, Terminal& terminal) {
  rgp_text::print_problems(result.problems, 0, terminal);
  if (!terminal.result_is_final || result.error) return;
  const size_t errors = std::ranges::count(result.problems, Severity::kError, &RgpProblem::severity);
  terminal.print(fmt::format("{}: {}, {}\n", result.files ? counted(*result.files, "file") : "in all",
                             counted(errors, "error"), counted(result.problems.size() - errors, "warning")));
}

void print(const RgpRepairResult& result, Terminal& terminal) {
  if (result.error) return;
  rgp_text::print_changes(result.repair, terminal);
  rgp_text::warn_of_clocks(result.repair.clocks, terminal);
}

void print(const RgpExportResult& result, Terminal& terminal) {
  if (result.error) return;
  const RgpTiming timing = result.timing.value_or(RgpTiming());
  terminal.print(fmt::format(
      "{}: {}\n", rgp_text::wrote(result.output),
      rgp_text::comma_list({terminal_text(result.format),
                            result.written_bytes ? counted(*result.written_bytes, "byte") : "",
                            timing.origin.empty() ? "" : fmt::format("with {} times", terminal_text(timing.origin))})));
  rgp_text::warn_of_problems(result.problems, timing, terminal);
}

void print(const RgpPackResult& result, Terminal& terminal) {
  if (result.error) return;
  terminal.print(rgp_text::wrote(result.output) +
                 (result.inputs.empty() ? "" : " from " + counted(result.inputs.size(), "file")) + '\n');
  if (result.clocks) {
    terminal.print(fmt::format("shader clock: {}\nmemory clock: {}\n", rgp_text::describe_choice(result.clocks->shader),
                               rgp_text::describe_choice(result.clocks->memory)));
  }
  rgp_text::warn_of_clocks(result.clocks, terminal);
}

void print(const TraceRgpResult& result, Terminal& terminal) {
  if (result.capture.empty()) return;
  if (terminal.is_new(0)) terminal.print(fmt::format("captured {}\n", terminal_text(result.capture)));
  rgp_text::print_problems(result.problems, 1, terminal);
  if (!terminal.result_is_final) return;
  rgp_text::warn_of_clocks(result.repair.clocks, terminal);
  if (!result.file.empty() && result.file != result.capture) rgp_text::print_changes(result.repair, terminal);
}

void print(const RgpDispatchesResult& result, Terminal& terminal) {
  rgp_text::print_row_count(result.dispatches, "dispatches and draws", result.timing, terminal);
}

void print(const RgpWavesResult& result, Terminal& terminal) {
  rgp_text::print_row_count(result.waves, "waves", result.timing, terminal);
}

}  // namespace rackgauge
