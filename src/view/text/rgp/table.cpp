#include "view/text/rgp/table.h"

#include <fmt/format.h>

#include <map>

#include "base/safe_text.h"
#include "base/units.h"
#include "view/text/rgp/json.h"

namespace rackgauge::rgp {
namespace {

constexpr size_t kMostStreamRows = 64;
constexpr size_t kMostCounterRows = 40;

std::string line(std::string_view title, std::string_view text) { return fmt::format("{:<14}{}\n", title, text); }

std::string heading(std::string_view text, Style style) { return fmt::format("\n{}\n", style.bold(text)); }

std::string joined(const std::vector<std::string>& parts) {
  std::string text;
  for (const std::string& part : parts) text.append(text.empty() || part.empty() ? "" : ", ").append(part);
  return text;
}

std::string rest_line(size_t all, size_t shown) {
  return all > shown ? fmt::format("  and {} more, which --json lists\n", all - shown) : "";
}

std::string describe_file(const Contents& contents) {
  const std::string size = counted(contents.file.size(), "byte");
  if (contents.container == Container::kBareStream) return "bare stream, " + size;
  return fmt::format("{} {}, {}", contents.container == Container::kRdf ? "RDF" : "RGP", contents.version, size);
}

std::string describe_chunks(const Contents& contents) {
  constexpr size_t kMostKinds = 24;
  std::map<std::string_view, size_t> counts;
  for (const Chunk& chunk : contents.chunks) ++counts[chunk.name];
  std::vector<std::string> parts;
  for (const auto& [name, count] : counts) {
    if (parts.size() < kMostKinds) parts.push_back(terminal_text(name) + (count > 1 ? fmt::format(" x{}", count) : ""));
  }
  return joined(parts) + (counts.size() > kMostKinds ? ", ..." : "");
}

std::string describe_device(const Device& device) {
  const std::string units =
      device.compute_units_per_engine == 0 ? "" : " of " + counted(device.compute_units_per_engine, "CU");
  return joined({terminal_text(device.name), device.generation, counted(device.shader_engines, "shader engine") + units,
                 device.memory_bytes == 0 ? "" : format_size(device.memory_bytes)});
}

std::string describe_clock(const ClockReading& reading) {
  std::string text(name_of(kClockOrigins, reading.origin));
  if (reading.hz) text = fmt::format("{}, {}", format_hz(*reading.hz), text);
  if (reading.recovered_hz) text += fmt::format("; {} recovered from the trace", format_hz(*reading.recovered_hz));
  return text;
}

std::string describe_timing(const Summary& summary) {
  const Timing& timing = summary.analysis.timing;
  return fmt::format("{} in {}, {}", format_time(summary.end - summary.start), counted(summary.traces, "trace"),
                     timing.fixed_clock ? "timed at " + describe(*timing.fixed_clock) : "timed by real-time tokens");
}

std::string describe_work(const Summary& summary) {
  const auto count = [&](Kind kind) { return summary.total_of(kind).count; };
  const auto part = [&](Kind kind, std::string_view one, std::string_view many) {
    if (count(kind) == 0) return std::string();
    const double ns = summary.total_of(kind).ns;
    return fmt::format("{} {}{}", count(kind), count(kind) == 1 ? one : many,
                       ns == 0 ? "" : fmt::format(" ({})", format_time(ns)));
  };
  uint64_t waves = 0;
  for (const StreamTally& tally : summary.analysis.streams) waves += tally.waves;
  return joined({part(Kind::kDispatch, "dispatch", "dispatches"), part(Kind::kDraw, "draw", "draws"),
                 part(Kind::kBarrier, "barrier", "barriers"), part(Kind::kUserRegion, "user region", "user regions"),
                 part(Kind::kUserInstant, "user instant", "user instants"), counted(waves, "wave")});
}

std::string longest_table(std::string_view title, const std::vector<Longest>& rows, Nanos origin, Style style) {
  if (rows.empty()) return {};
  const bool has_waves = runs_waves(rows.front().activity.identity.kind);
  const auto row = [&](std::string_view duration, std::string_view start, std::string_view waves,
                       std::string_view groups, std::string_view name) {
    return fmt::format("  {:>10} {:>10}{}  {}\n", duration, start,
                       has_waves ? fmt::format(" {:>9} {:>14}", waves, groups) : "", name);
  };
  std::string text = heading(title, style) + row("duration", "start", "waves", "groups", "name");
  for (const auto& [label, activity] : rows) {
    const std::optional<Nanos> duration = activity.duration();
    text +=
        row(duration ? fmt::format("{}{}", activity.complete ? "" : ">", format_time(*duration)) : "-",
            format_time(activity.start - origin), fmt::to_string(activity.waves),
            activity.groups[0] == 0 ? "-" : fmt::format("{}", fmt::join(activity.groups, "x")), terminal_text(label));
  }
  return text;
}

std::string pipeline_table(const Summary& summary, Style style) {
  if (std::ranges::none_of(summary.pipelines, [](const PipelineTotal& row) { return row.total.count > 1; })) return {};
  std::string text = heading("Time by pipeline", style);
  text += fmt::format("  {:>10} {:>10}  {:<18}  {}\n", "total", "count", "hash", "name");
  for (const auto& [label, pipeline, total] : summary.pipelines) {
    text += fmt::format("  {:>10} {:>10}  {:<18}  {}\n", format_time(total.ns), total.count, hash_text(pipeline),
                        terminal_text(label));
  }
  return text;
}

std::string stream_table(const Contents& contents, const Analysis& analysis, Style style) {
  if (contents.streams.empty()) return {};
  constexpr std::string_view kRow = "  {:>6} {:>7} {:>11} {:>10} {:>14} {:>12} {:>10} {:>10} {:>10}\n";
  std::string text = heading("Waves and occupancy", style);
  text += fmt::format(kRow, "engine", "tokens", "bytes", "waves", "cycles", "busy cycles", "peak waves", "mean waves",
                      "of slots");
  for (size_t index = 0; index < std::min(contents.streams.size(), kMostStreamRows); ++index) {
    const Stream& stream = contents.streams[index];
    const StreamTally& tally = analysis.streams[index];
    const auto count = [&](uint64_t value) { return stream.generation ? fmt::to_string(value) : "-"; };
    const auto [mean, share] = occupancy_of(contents, tally);
    text += fmt::format(kRow, stream.shader_engine, stream.generation ? name_of(kGenerations, *stream.generation) : "-",
                        stream.tokens.size(), count(tally.waves), count(tally.last_cycle), count(tally.busy_cycles),
                        count(tally.peak_waves), mean ? fmt::format("{:.1f}", *mean) : "-",
                        share ? fmt::format("{:.1f}%", 100 * *share) : "-");
  }
  return text + rest_line(contents.streams.size(), kMostStreamRows);
}

std::string instruction_table(const TokenTally& tokens, Style style) {
  const NamedCounts counts = tokens.instructions();
  std::vector<std::pair<std::string_view, uint64_t>> rows(counts.begin(), counts.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second; });
  double all = 0;
  for (const auto& [name, count] : rows) all += count;
  std::string text = rows.empty() ? "" : heading("Instruction mix, of the units that were traced", style);
  for (const auto& [name, count] : rows)
    text += fmt::format("  {:<14} {:>12} {:>6.1f}%\n", name, count, 100 * count / all);

  std::string stalls;
  for (const auto& [name, kind] : kStallKinds) {
    const auto [count, cycles] = tokens.stalls[kind];
    if (count != 0) stalls += fmt::format("  {:<14} {:>12}  for {}\n", name, count, counted(cycles, "cycle"));
  }
  return stalls.empty() ? text : text + heading("Stalls", style) + stalls;
}

std::string counter_table(const Contents& contents, Style style) {
  if (contents.counters.empty()) return {};
  constexpr std::string_view kRow = "  {:>8} {:>12} {:>12} {:>12}  {:<8} {}\n";
  const auto cell = [](std::optional<double> value) { return value ? fmt::format("{:.6g}", *value) : "-"; };
  std::string text = heading("Counters", style) + fmt::format(kRow, "samples", "min", "mean", "max", "unit", "name");
  for (const Series& series :
       std::span(contents.counters).first(std::min(contents.counters.size(), kMostCounterRows))) {
    const SeriesRange range = range_of(series);
    text += fmt::format(kRow, range.samples, cell(range.min), cell(range.mean), cell(range.max), series.unit,
                        terminal_text(series.name));
  }
  return text + rest_line(contents.counters.size(), kMostCounterRows);
}

}  // namespace

std::string summary_table(std::string_view file, const Contents& contents, const Summary& summary, Style style) {
  const Analysis& analysis = summary.analysis;
  std::string text = style.bold(terminal_text(file)) + '\n' + line("File", describe_file(contents));
  if (!contents.chunks.empty()) text += line("Chunks", describe_chunks(contents));
  if (contents.device) text += line("Device", describe_device(*contents.device));
  if (!contents.api.empty()) text += line("API", contents.api);
  text += line("Shader clock", describe_clock(read_clock(contents, ClockKind::kShader, analysis.recovered_hz)));
  text += line("Memory clock", describe_clock(read_clock(contents, ClockKind::kMemory, std::nullopt)));
  if (summary.traces != 0) text += line("Time", describe_timing(summary)) + line("Work", describe_work(summary));
  text += longest_table("Longest dispatches and draws", summary.longest_dispatches, summary.start, style);
  text += pipeline_table(summary, style);
  text += longest_table("Longest barriers", summary.longest_barriers, summary.start, style);
  text += longest_table("Longest user regions", summary.longest_regions, summary.start, style);
  return text + stream_table(contents, analysis, style) + instruction_table(analysis.tokens, style) +
         counter_table(contents, style);
}

std::string problem_lines(std::string_view file, const Problems& problems, Style style) {
  std::string text;
  for (const Problem& problem : problems.list()) {
    const std::string_view severity = name_of(kSeverities, problem.severity);
    text += fmt::format("{}: offset {}: {}: {} [{}]\n  remedy: {}\n", terminal_text(file), problem.offset,
                        problem.severity == Severity::kError ? style.bad(severity) : style.caution(severity),
                        terminal_text(problem.message), problem.rule, problem.remedy);
  }
  if (problems.omitted() != 0) text += fmt::format("{}: and {} more\n", terminal_text(file), problems.omitted());
  return text;
}

std::string change_lines(const std::vector<Edit>& changes) {
  std::string text;
  for (const Edit& change : changes) {
    text += fmt::format("offset {}: {} [{}]\n", change.offset, change.description, change.rule);
  }
  return text;
}

std::string assumed_clock_warning(ClockKind kind, const std::optional<ClockChoice>& choice, Style style) {
  if (!choice || choice->source != ClockSource::kAssumed) return {};
  const std::string_view name = name_of(kClockKinds, kind);
  return fmt::format("{} the {} clock is unknown and {} is assumed, so {} are only relative; --{}-clock sets it\n",
                     style.caution("warning:"), name, format_hz(choice->hz),
                     kind == ClockKind::kShader ? "times" : "memory times and rates", name);
}

}  // namespace rackgauge::rgp
