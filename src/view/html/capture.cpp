
#include "view/html/plot.h"
#include "view/html/sections.h"
#include "view/text/print.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostPlotted = 2000;
constexpr size_t kMostRows = 64;
constexpr size_t kLongestName = 40;

std::string short_name(const std::string& name) {
  return name.size() <= kLongestName ? name : name.substr(0, kLongestName) + "…";
}

std::string whole_text(std::optional<uint64_t> count) { return count ? std::to_string(*count) : ""; }

std::string hz_text(std::optional<uint64_t> hz) { return hz ? number_text(*hz / 1e6) + " MHz" : ""; }

// The listed dispatches that a page has room for.
struct LongestDispatches {
  explicit LongestDispatches(const RgpSummary& capture) {
    const auto keep_longest = [&] {
      std::ranges::stable_sort(rows, std::greater(), &RgpEvent::duration_ns);
      rows.resize(std::min(rows.size(), kMostPlotted));
    };
    std::optional<Nanos> first;
    capture.dispatches.for_each([&](const RgpEvent& dispatch) {
      if (dispatch.start_ns) first = std::min(first.value_or(*dispatch.start_ns), *dispatch.start_ns);
      if (!dispatch.duration_ns) return;
      ++timed;
      rows.push_back(dispatch);
      if (rows.size() == 2 * kMostPlotted) keep_longest();
    });
    keep_longest();
    origin = static_cast<double>(capture.start_ns.value_or(first.value_or(0)));
  }

  std::vector<RgpEvent> rows;  // The longest first.
  uint64_t timed = 0;          // How many of the listed ones have a duration.
  double origin = 0;           // The start of the capture.
};

Plot dispatch_plot(const LongestDispatches& longest, uint64_t omitted) {
  Plot plot{.title = "Dispatches and draws", .x = {"Start", "ns"}, .y = {"Duration", "ns"}};
  const std::vector<RgpEvent>& rows = longest.rows;
  if (const uint64_t all = longest.timed + omitted; all > rows.size())
    plot.note = fmt::format("{} of {}: the longest listed events are drawn.", rows.size(), all);
  std::map<std::string, size_t> line_by_name;
  for (const RgpEvent& dispatch : rows) {
    const size_t line = line_by_name.try_emplace(dispatch.name, std::min(plot.lines.size(), kHues)).first->second;
    const bool is_rest = line == kHues;
    if (line == plot.lines.size())
      plot.lines.push_back({is_rest ? "others" : short_name(dispatch.name), is_rest ? kGrey : line, "points"});
    plot.lines[line].points.push_back({.x = dispatch.start_ns ? *dispatch.start_ns - longest.origin : 0,
                                       .y = dispatch.duration_ns,
                                       .note = is_rest ? short_name(dispatch.name) : ""});
  }
  plot.y.log = !rows.empty() && rows.front().duration_ns > 100.0 * rows.back().duration_ns.value_or(0);
  return plot;
}

Html event_table(const std::vector<RgpEvent>& events, double origin) {
  Table table({"*Name", ">Start", ">Duration", ">Waves", "Groups"}, kMostRows);
  for (const RgpEvent& event : events) {
    const RgpLaunch launch = event.launch.value_or(RgpLaunch());
    table.add({event.name, event.start_ns ? time_text(*event.start_ns - origin) : "",
               (event.complete || !event.duration_ns ? "" : "over ") + time_text(event.duration_ns),
               whole_text(launch.waves), fmt::to_string(fmt::join(launch.groups, ", "))});
  }
  return table.html();
}

Html pipeline_table(const std::vector<RgpPipeline>& pipelines) {
  Nanos longest = 1;
  for (const RgpPipeline& row : pipelines) longest = std::max(longest, row.total.duration_ns.value_or(0));
  Table table({"*Name", "Hash", ">Count", ">Total", ""}, kMostRows);
  for (const auto& [name, hash, total] : pipelines) {
    if (!total.duration_ns) continue;
    table.add({name, hash, whole_text(total.count), time_text(total.duration_ns),
               bar(static_cast<double>(*total.duration_ns) / longest)});
  }
  return table.html();
}

Html stream_table(const std::vector<RgpStream>& streams) {
  Table table(
      {">Engine", "Tokens", ">Bytes", ">Waves", ">Cycles", ">Busy cycles", ">Peak waves", ">Mean waves", ">Occupancy"},
      kMostRows);
  for (const RgpStream& stream : streams) {
    table.add({whole_text(stream.shader_engine), stream.generation, number_text(stream.size_bytes),
               whole_text(stream.waves), number_text(stream.last_cycle), number_text(stream.busy_cycles),
               whole_text(stream.peak_waves), number_text(stream.mean_waves), percent_text(stream.occupancy)});
  }
  return table.html();
}

Html instruction_table(const RgpSummary& capture) {
  Table table({"Kind", ">Count", ">Share", ""}, kMostRows);
  for (const auto& [name, count, share] : capture.instruction_mix())
    table.add({name, number_text(count), percent_text(share), bar(share)});
  return table.html();
}

Html gpu_stall_table(const RgpStalls& stalls) {
  Table table({"Kind", ">Count", ">Cycles"});
  for (const auto& [name, stall] :
       {std::pair("issue", stalls.issue), {"trace", stalls.trace}, {"power", stalls.power}}) {
    if (stall.count != 0) table.add({name, stall.count, whole_text(stall.cycles)});
  }
  return table.html();
}

Html counter_table(const std::vector<RgpCounter>& counters) {
  Table table({"*Name", ">Samples", ">Lowest", ">Mean", ">Highest", "Unit"});
  for (const RgpCounter& row : counters)
    table.add({row.name, whole_text(row.samples), number_text(row.min), number_text(row.mean), number_text(row.max),
               row.unit});
  return table.html();
}

// One click selects the whole command, and the spaces of a file's name are kept.
Html remedy_html(const std::string& text) {
  const RgpRemedy remedy(text);
  if (remedy.command.empty()) return text;
  return markup(R"({} <code style="white-space: pre-wrap; user-select: all">{}</code>)", remedy.words, remedy.command);
}

void add_findings(Verdict& verdict, const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    const Tone tone = finding.severity == Severity::kNote ? Tone::kPlain : Tone::kCaution;
    verdict.findings +=
        finding_line(tone, finding.code, finding.message, markup("Remedy: {}", remedy_html(finding.remedy)));
    if (tone == Tone::kPlain) continue;
    verdict.tone = tone;
    verdict.outcome = "Has warnings";
  }
  if (findings.empty()) return;
  // A message gives its conclusion before a colon, and then the evidence.
  std::string conclusions;
  for (const Finding& finding : findings)
    conclusions = joined({conclusions, finding.message.substr(0, finding.message.find(':'))}, "; ");
  if (!conclusions.empty()) conclusions.front() = static_cast<char>(std::toupper(conclusions.front() & 0xff));
  verdict.details += paragraph(std::exchange(verdict.headline, conclusions) + '.');
}

void add_problems(Verdict& verdict, const RgpSummary& capture) {
  Table table({"", ">Offset", "*Problem", "Rule", "*Remedy"}, kMostRows);
  for (const RgpProblem& problem : capture.problems) {
    const Tone tone = problem.severity == Severity::kError ? Tone::kBad : Tone::kCaution;
    verdict.tone = std::min(verdict.tone, tone);
    verdict.outcome = verdict.tone == Tone::kBad ? "Has errors" : "Has warnings";
    table.add({tag(tone, name_of(kSeverities, problem.severity)), whole_text(problem.offset), problem.message,
               problem.rule, remedy_html(problem.remedy)});
    if (problem.omitted_after > 0) table.add_part({"", "", fmt::format("and {} more", problem.omitted_after)});
  }
  if (capture.timing.fixed_clock && capture.timing.fixed_clock->source == rgp::ClockSource::kAssumed)
    verdict.details += paragraph("The shader clock is unknown and was assumed, so the times are only relative.");
  verdict.details += table.html();
}

void add_capture(Page& page, const std::string& name, const RgpSummary& capture, Status status,
                 const std::optional<Failure>& error) {
  const LongestDispatches listed(capture);
  const std::vector<RgpEvent>& longest = capture.longest_dispatches.empty() ? listed.rows : capture.longest_dispatches;
  const RgpDevice device = capture.device.value_or(RgpDevice());

  Verdict verdict{.name = name,
                  .about = joined({"GPU capture", device.name, device.generation, capture.api}),
                  .outcome = "Read",
                  .headline = "No dispatch or draw was traced"};
  if (!longest.empty()) {
    verdict.headline = joined(
        {"The longest dispatch or draw is " + short_name(longest.front().name), time_text(longest.front().duration_ns)},
        ", at ");
  }
  verdict.figures = {{"traced", time_text(capture.busy ? capture.busy->traced_ns : capture.duration_ns)},
                     {"busy", capture.busy ? time_text(capture.busy->busy_ns) : ""},
                     {"dispatches", whole_text(capture.totals.dispatch.count)},
                     {"draws", whole_text(capture.totals.draw.count)},
                     {"barriers", whole_text(capture.totals.barrier.count)},
                     {"waves", number_text(capture.waves())},
                     {"shader clock", hz_text(capture.clock_of_times().value_or(RgpClockChoice()).hz)}};
  add_findings(verdict, capture.judgement.findings);
  add_problems(verdict, capture);
  verdict.apply_status(status, error);
  page.add(std::move(verdict));

  Html section =
      columns({draw(dispatch_plot(listed, capture.dispatches_omitted)),
               titled("Longest dispatches and draws", event_table(longest, listed.origin)),
               titled("Time by pipeline", pipeline_table(capture.pipelines)),
               titled("Longest barriers", event_table(capture.longest_barriers, listed.origin)),
               titled("Longest user regions", event_table(capture.longest_user_regions, listed.origin)),
               titled("Instruction mix, of the units that were traced", instruction_table(capture)),
               titled("Stalls", gpu_stall_table(capture.stalls)), titled("Counters", counter_table(capture.counters))});
  // In a column, its last and most telling figure would be cut off.
  section += titled("Waves and occupancy", stream_table(capture.streams));
  Facts facts;
  for (const auto& [label, words] : describe_capture(capture))
    facts.emplace_back(label == "Device" ? "GPU" : label, words);
  facts.emplace_back("CPU", capture.cpu);
  section += titled("Capture and machine", list_of(facts));
  page.add("GPU capture", name, section);
}

}  // namespace

void add_captures(Page& page, const std::string& name, const RgpInfoResult& result) {
  if (!result.captures || result.captures->empty()) {
    const RgpSummary unknown;
    return add_capture(page, name, result.capture ? *result.capture : unknown, result.status, result.error);
  }
  if (result.error) {
    Verdict verdict{.name = name, .about = counted(result.captures->size(), "GPU capture")};
    verdict.apply_status(result.status, result.error);
    page.add(std::move(verdict));
  }
  for (const auto& [summary, status] : *result.captures) add_capture(page, summary.file, summary, status, {});
}

}  // namespace rackgauge::html
