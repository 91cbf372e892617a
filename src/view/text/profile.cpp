#include <map>
#include <ranges>
#include <set>

#include "base/units.h"
#include "view/text/print.h"
#include "view/text/text_table.h"

namespace rackgauge {
namespace {

constexpr size_t kFunctionsShown = 20;
// Beyond these, only functions with half a percent.
constexpr ptrdiff_t kFewestFunctionsShown = 5;
constexpr size_t kWaitsShown = 10;
constexpr size_t kCallersShown = 4;
constexpr size_t kThreadsShown = 10;

std::string part_of(uint64_t part, uint64_t whole) {
  return fmt::format("{:.1f}%", whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole));
}

// A template's name can run to pages. The files have it whole.
std::string short_name(const ProfileResult::Function& function, size_t most) {
  const std::string_view name = function.name;
  return terminal_text(name.size() <= most ? std::string(name) : std::string(name.substr(0, most - 3)) + "...");
}

std::string sampling_line(const ProfileResult& profile) {
  const std::string rate = profile.frequency ? fmt::format("at {} Hz", *profile.frequency)
                                             : fmt::format("one in {}", profile.period.value_or(1));
  return fmt::format("{} of {}, {}; {} lost, {} truncated, throttled {}.\n", counted(profile.samples, "sample"),
                     terminal_text(profile.events.front().name), rate, profile.lost_samples, profile.truncated_samples,
                     counted(profile.throttles, "time"));
}

std::string function_table(const ProfileResult& profile, Style style) {
  const TopFunctions top = top_functions(profile, false);
  if (top.rows.empty()) return "";
  const bool has_ipc = ipc_of(profile, top.rows.front().counts).has_value();
  std::vector<TextTable::Column> columns = {{"Self", TextTable::kRight}, {"Total", TextTable::kRight}};
  std::vector<size_t> shown_events;
  for (size_t index = 0; index < profile.events.size(); ++index) {
    if (profile.events[index].unavailable) continue;
    shown_events.push_back(index);
    columns.push_back({terminal_text(profile.events[index].name), TextTable::kRight});
  }
  if (has_ipc) columns.push_back({"IPC", TextTable::kRight});
  columns.insert(columns.end(), {{"Object"}, {"Function"}});
  TextTable table(std::move(columns), 2);
  for (const FunctionTotals& totals : top.rows | std::views::take(kFunctionsShown)) {
    if (&totals - top.rows.data() >= kFewestFunctionsShown && totals.self < top.weight / 200) break;
    const ProfileResult::Function& function = profile.functions[totals.function];
    TextTable::Row row = {part_of(totals.self, top.weight), part_of(totals.total, top.weight)};
    for (const size_t index : shown_events) {
      row.push_back(totals.counts.empty()
                        ? ""
                        : format_figure(static_cast<double>(totals.counts[index]), profile.events[index].unit));
    }
    if (const std::optional<double> ipc = ipc_of(profile, totals.counts); has_ipc)
      row.push_back(ipc ? fmt::format("{:.2f}", *ipc) : "");
    row.push_back(function.object
                      ? terminal_text(std::filesystem::path(profile.objects[*function.object].path).filename().string())
                      : "");
    row.push_back(short_name(function, 100));
    table.add(std::move(row));
  }
  return '\n' + table.text(style);
}

// "read < load < main": the last frames outside the kernel, or a kernel thread's first.
std::string place_of_wait(const ProfileResult& profile, const ProfileResult::Stack& stack) {
  const auto in_kernel = std::ranges::find_if(
      stack.frames, [&](uint32_t frame) { return profile.functions[frame].kind == FrameKind::kKernel; });
  std::span frames(stack.frames.begin(), in_kernel);
  if (frames.empty()) frames = std::span(stack.frames).first(std::min(kCallersShown, stack.frames.size()));
  std::string text;
  for (const uint32_t frame : frames | std::views::reverse | std::views::take(kCallersShown))
    text.append(text.empty() ? "" : " < ").append(short_name(profile.functions[frame], 40));
  return text;
}

std::string wait_table(const ProfileResult& profile, Style style) {
  struct Wait {
    uint64_t time = 0;
    uint64_t count = 0;
  };
  std::map<std::tuple<ThreadState, std::string, std::string>, Wait> waits;
  uint64_t all = 0;
  for (const ProfileResult::Stack& stack : profile.stacks) {
    if (stack.state == ThreadState::kRunning) continue;
    Wait& wait = waits[{stack.state, stack.thread, place_of_wait(profile, stack)}];
    wait.time += ProfileResult::weight_of(stack);
    wait.count += stack.samples;
    all += ProfileResult::weight_of(stack);
  }
  if (waits.empty()) return "\nNo thread left its CPU.\n";
  std::vector<std::pair<decltype(waits)::key_type, Wait>> longest(waits.begin(), waits.end());
  std::ranges::stable_sort(longest, std::greater(), [](const auto& entry) { return entry.second.time; });
  TextTable table({{"Off CPU", TextTable::kRight},
                   {"Share", TextTable::kRight},
                   {"Waits", TextTable::kRight},
                   {"State"},
                   {"Thread"},
                   {"Where"}},
                  2);
  for (const auto& [key, wait] : longest | std::views::take(kWaitsShown)) {
    const auto& [state, thread, place] = key;
    table.add({format_time(static_cast<double>(wait.time)), part_of(wait.time, all), std::to_string(wait.count),
               std::string(name_of(kThreadStates, state)), terminal_text(thread), place});
  }
  return '\n' + table.text(style);
}

std::string thread_table(const ProfileResult& profile, const ProfileResult::Times& all, Style style) {
  using enum TextTable::Align;
  TextTable table({{"Thread"},
                   {"TID", kRight},
                   {"Life", kRight},
                   {"Running", kRight},
                   {"Runnable", kRight},
                   {"Blocked", kRight},
                   {all.unknown_ns > 0 ? "Unknown" : "", kRight}},
                  2);
  const auto add = [&](std::string name, std::string tid, const ProfileResult::Times& times) {
    double life = 0;
    for (const Nanos part : {times.running_ns, times.runnable_ns, times.blocked_ns, times.unknown_ns})
      life += static_cast<double>(part);
    table.add({std::move(name), std::move(tid), format_time(life), format_time(times.running_ns),
               format_time(times.runnable_ns), format_time(times.blocked_ns),
               all.unknown_ns > 0 ? format_time(times.unknown_ns) : ""});
  };
  for (const ProfileResult::Thread& thread : profile.threads | std::views::take(kThreadsShown))
    add(terminal_text(thread.name), std::to_string(thread.tid), thread.times);
  if (const uint64_t threads = profile.threads.size() + profile.threads_dropped; threads > 1)
    add(fmt::format("all {}", threads), "", all);
  return '\n' + table.text(style);
}

std::string profile_notes(const ProfileResult& profile, Style style) {
  std::string text;
  std::set<std::string> remedies;
  const auto add = [&](const std::string& message, const std::string& remedy) {
    text += style.caution("note:") + wrapped(terminal_text(message) + '.', 5);
    if (!remedy.empty() && remedies.insert(remedy).second) text += "  Try:" + wrapped(terminal_text(remedy), 6);
  };
  for (const ProfileResult::Event& event : profile.events) {
    if (event.unavailable) add(event.name + " is left out: " + event.unavailable->reason, event.unavailable->remedy);
  }
  for (const ProfileResult::Note& note : profile.notes) add(note.message, note.remedy);
  return text.empty() ? "" : '\n' + text;
}

}  // namespace

void print(const ProfileResult& result, Terminal& terminal) {
  warn_of_tables(result, terminal);
  if (!terminal.result_is_final || !result.window || result.events.empty()) return;
  const Style style = terminal.style;
  terminal.print(
      fmt::format("\n{}\n", style.bold(fmt::format("Profile of {}, for {}", terminal_text(result.target),
                                                   format_time(*result.window)))) +
      sampling_line(result) + function_table(result, style) + (result.off_cpu ? wait_table(result, style) : "") +
      (result.off_cpu && result.times ? thread_table(result, *result.times, style) : "") +
      profile_notes(result, style) + (result.program ? '\n' + describe_command(*result.program) + '\n' : ""));
}

}  // namespace rackgauge
