#include <ranges>

#include "view/html/flame_graph.h"
#include "view/html/sections.h"
#include "view/text/print.h"

namespace rackgauge::html {
namespace {

constexpr size_t kMostFunctionRows = 100;
constexpr size_t kMostThreadRows = 200;

std::string percent_of(double part, double whole) { return whole > 0 ? percent_text(part / whole) : ""; }

std::string object_name(const ProfileResult& profile, const ProfileResult::Function& function) {
  if (!function.object) return "";
  const std::string_view path = profile.objects[*function.object].path;
  return brief_name(path.substr(path.rfind('/') + 1));
}

Html running_table(const ProfileResult& profile, const TopFunctions& top) {
  constexpr size_t kMostEventColumns = 8;
  std::vector<std::string> headings = {"*Function", "Object", ">Self", ">Total", ">IPC"};
  for (const ProfileResult::Event& event : profile.events | std::views::take(kMostEventColumns))
    headings.push_back('>' + brief_name(event.name));
  Table table(headings, kMostFunctionRows);
  for (const FunctionTotals& totals : top.rows) {
    const ProfileResult::Function& function = profile.functions[totals.function];
    const std::optional<double> ipc = ipc_of(profile, totals.counts);
    std::vector<Html> row = {brief_name(function.name), object_name(profile, function),
                             percent_of(totals.self, top.weight), percent_of(totals.total, top.weight),
                             ipc ? fmt::format("{:.2f}", *ipc) : ""};
    for (size_t index = 0; index < std::min(totals.counts.size(), kMostEventColumns); ++index) {
      const ProfileResult::Event& event = profile.events[index];
      const auto count = static_cast<double>(totals.counts[index]);
      row.emplace_back(event.unavailable ? "" : event.unit == "ns" ? time_text(count) : number_text(count));
    }
    table.add(std::move(row));
  }
  return table.html();
}

Html waiting_table(const ProfileResult& profile) {
  const TopFunctions top = top_functions(profile, true);
  Table table({"*Function", "Object", ">Share", ">Blocked", ">Waiting for a CPU"}, kMostFunctionRows);
  for (const FunctionTotals& totals : top.rows) {
    const ProfileResult::Function& function = profile.functions[totals.function];
    table.add({brief_name(function.name), object_name(profile, function), percent_of(totals.total, top.weight),
               time_text(totals.total - totals.runnable), time_text(totals.runnable)});
  }
  return table.html();
}

Html times_bar(const ProfileResult::Times& times, double life) {
  Html parts;
  for (const auto& [style, time] : {std::pair("user", times.running_ns), std::pair("runnable", times.runnable_ns),
                                    std::pair("blocked", times.blocked_ns)})
    parts += markup(R"(<span class="{}" style="width:{}"></span>)", style, percent_of(time, life));
  return life > 0 ? markup(R"(<span class="stack states">{}</span>)", parts) : Html();
}

Html thread_times(const ProfileResult& profile) {
  if (!profile.times) return {};
  Table table({"*Thread", ">PID", ">TID", ">Life", "", ">Running", ">Waiting for a CPU", ">Blocked", ">Unknown"},
              kMostThreadRows);
  const auto add = [&](const std::string& name, const Html& pid, const Html& tid, const ProfileResult::Times& times) {
    double life = 0;
    for (const Nanos part : {times.running_ns, times.runnable_ns, times.blocked_ns, times.unknown_ns})
      life += static_cast<double>(part);
    table.add({brief_name(name), pid, tid, time_text(life), times_bar(times, life), time_text(times.running_ns),
               time_text(times.runnable_ns), time_text(times.blocked_ns),
               profile.times->unknown_ns > 0 ? time_text(times.unknown_ns) : ""});
  };
  if (const uint64_t all = profile.threads.size() + profile.threads_dropped; all != 1)
    add(fmt::format("All {}", counted(all, "thread")), {}, {}, *profile.times);
  for (const ProfileResult::Thread& thread : profile.threads) add(thread.name, thread.pid, thread.tid, thread.times);
  return table.html();
}

Html profile_findings(const ProfileResult& profile) {
  Html findings;
  const auto add = [&](const std::string& code, const std::string& message, const std::string& remedy) {
    findings += finding_line(Tone::kPlain, code, message, remedy.empty() ? "" : fmt::format("Remedy: {}.", remedy));
  };
  for (const ProfileResult::Event& event : profile.events) {
    if (const std::optional<Unavailable>& why = event.unavailable)
      add(why->obstacle, fmt::format("{} is left out: {}", event.name, why->reason), why->remedy);
  }
  for (const ProfileResult::Note& note : profile.notes) add(note.code, note.message, note.remedy);
  return findings;
}

Verdict profile_verdict(const std::string& name, const ProfileResult& profile, const TopFunctions& top) {
  Verdict verdict{.name = name,
                  .about = joined({"profile", profile.host.name, profile.uarch, date_text(profile.start_unix_ns)}),
                  .outcome = "Profiled",
                  .findings = profile_findings(profile)};
  if (!top.rows.empty()) {
    verdict.headline =
        fmt::format("{} of {} in {}", percent_of(top.rows.front().self, top.weight), profile.events.front().name,
                    brief_name(profile.functions[top.rows.front().function].name));
  } else if (profile.window) {
    verdict.headline = "No sample on the CPU";
  }
  const auto if_any = [](uint64_t count) { return count == 0 ? Html() : Html(count); };
  if (profile.window) {
    verdict.figures = {
        {"Time", time_text(profile.window)},
        {"Samples", profile.samples},
        {"Lost samples", profile.lost_samples},
        {"Truncated stacks", profile.truncated_samples},
        {"Throttled", profile.throttles == 0 ? "never"
                                             : fmt::format("{}, for {}", counted(profile.throttles, "time"),
                                                           time_text(profile.throttled_ns))},
        {"Lost stacks of waits", if_any(profile.lost_wait_stacks)},
        {"Other lost records", if_any(profile.lost_records)}};
  }
  const bool has_gaps =
      profile.lost_samples > 0 || profile.lost_wait_stacks > 0 || profile.lost_records > 0 || profile.throttles > 0;
  if (has_gaps || (profile.program && profile.program->exit_status.value_or(0) != 0)) verdict.tone = Tone::kCaution;
  if (profile.program) verdict.details = paragraph(describe_command(*profile.program));
  for (const auto& [file, entry, message] : profile.problems)
    verdict.details += note(joined({file, entry, message}, ": "));
  for (const std::string& warning : profile.warnings) verdict.details += note(warning);
  verdict.apply_status(profile.status, profile.error);
  return verdict;
}

}  // namespace

void add_profile(Page& page, const std::string& name, const ProfileResult& profile) {
  const TopFunctions top = top_functions(profile, false);
  page.add(profile_verdict(name, profile, top));

  Html section = flame_graph(profile, false);
  section += titled("Top functions", running_table(profile, top));
  section += flame_graph(profile, true);
  section += titled("Where threads waited, with all that each function called", waiting_table(profile));
  section += titled("Threads", thread_times(profile));
  const std::string rate = profile.frequency ? fmt::format("{} samples a second", *profile.frequency)
                           : profile.period  ? fmt::format("one event in {}", *profile.period)
                                             : "";
  section += list_of({{"Command", command_line(profile.program.value_or(CountedCommand()).words)},
                      {"Profiled", profile.target},
                      {"Sampled", joined({profile.events.empty() ? "" : profile.events.front().name, rate})},
                      {"CPU", profile.cpuid}});
  page.add("Profile", name, section);
}

}  // namespace rackgauge::html
