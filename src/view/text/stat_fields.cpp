// The lines of `perf stat -x`, as "CSV FORMAT" in perf-stat(1) describes them.
#include <fmt/format.h>

#include <cmath>

#include "view/text/stat.h"

namespace rackgauge {
namespace {

// The metrics that perf prints on an event's own line, under names of its own.
struct BesideEvent {
  std::string_view metric;
  std::string_view event;
  std::string_view label;
  double scale;
  int decimals;
};
constexpr auto kBesideEvents =
    std::to_array<BesideEvent>({{"cpus_used", "task-clock", "CPUs utilized", 1, 3},
                                {"ipc", "instructions", "insn per cycle", 1, 2},
                                {"branch_miss_ratio", "branch-misses", "of all branches", 100, 2}});

using Fields = std::vector<std::string>;

// perf gives the kernel's clocks in milliseconds, and its own in nanoseconds.
Fields value_and_unit(const StatFigure& count) {
  const bool is_clock = count.unit == "ns";
  const bool is_tool_time = count.unit == "s" && to_lower(count.name).ends_with("_time");
  const std::string unit = is_clock ? "msec" : is_tool_time ? "ns" : terminal_text(count.unit);
  if (!count.value) {
    const std::string obstacle = count.unavailable ? count.unavailable->obstacle : "";
    return {obstacle == "never-ran" || obstacle == "undefined" ? "<not counted>" : "<not supported>", unit};
  }
  const double value = *count.value * (is_clock ? 1e-6 : is_tool_time ? 1e9 : 1);
  return {fmt::format("{:.{}f}", value, unit.empty() || is_tool_time ? 0 : 2), unit};
}

// perf marks an event that it had to narrow to user mode.
std::string perf_name(const StatFigure& count) {
  const bool takes_letters = count.name.find_first_of(":/") != std::string::npos;
  return terminal_text(count.name) + (!count.user_mode_only ? "" : takes_letters ? "u" : ":u");
}

Fields count_fields(const StatResult& result, const StatFigure& count) {
  Fields fields = value_and_unit(count);
  fields.push_back(perf_name(count));
  if (!result.cgroup.empty()) fields.push_back(terminal_text(result.cgroup));
  if (result.repeat > 1) fields.push_back(fmt::format("{:.2f}%", 100 * count.spread.value_or(0)));
  fields.push_back(fmt::format("{:.0f}", count.running_ns.value_or(0)));
  fields.push_back(fmt::format("{:.2f}", 100 * count.running_share.value_or(1)));
  return fields;
}

// `lead` has the time and the CPU, as far as the lines have them.
std::string lines_of_fields(const StatResult& result, const Fields& lead, const std::vector<StatFigure>& counts,
                            const std::vector<StatFigure>& metrics) {
  const std::string separator = result.field_separator == "\t" ? "\t" : terminal_text(result.field_separator);
  std::string text;
  const auto add = [&](Fields fields, const std::string& metric_value, std::string_view metric_name) {
    fields.insert(fields.begin(), lead.begin(), lead.end());
    fields.insert(fields.end(), {metric_value, terminal_text(metric_name)});
    text += fmt::format("{}\n", fmt::join(fields, separator));
  };
  std::set<const StatFigure*> placed;
  for (const StatFigure& count : counts) {
    const auto* const beside = std::ranges::find(kBesideEvents, count.name, &BesideEvent::event);
    const auto metric =
        beside == kBesideEvents.end() ? metrics.end() : std::ranges::find(metrics, beside->metric, &StatFigure::name);
    if (metric != metrics.end()) placed.insert(&*metric);
    if (metric == metrics.end() || !metric->value) {
      add(count_fields(result, count), "", "");
    } else {
      add(count_fields(result, count), fmt::format("{:.{}f}", *metric->value * beside->scale, beside->decimals),
          beside->label);
    }
  }
  const Fields blanks(count_fields(result, {}).size());
  for (const StatFigure& metric : metrics) {
    if (placed.contains(&metric)) continue;
    const bool is_large = std::abs(metric.value.value_or(0)) >= 1e5;
    add(blanks, metric.value ? fmt::format("{:.{}f}", *metric.value, is_large ? 0 : 6) : "", metric.name);
  }
  return text;
}

std::string all_fields(const StatResult& result, Fields lead, const auto& figures) {
  if (figures.cpus.empty()) return lines_of_fields(result, lead, figures.counts, figures.metrics);
  std::string text;
  lead.emplace_back();
  for (const StatCpu& cpu : figures.cpus) {
    lead.back() = fmt::format("CPU{}", cpu.cpu);
    text += lines_of_fields(result, lead, cpu.counts, cpu.metrics);
  }
  return text;
}

}  // namespace

std::string interval_fields(const StatResult& result, const StatInterval& interval) {
  return all_fields(result, {fmt::format("{:16.9f}", to_seconds(interval.start) + to_seconds(interval.length))},
                    interval);
}

std::string total_fields(const StatResult& result, bool had_intervals) {
  std::string text = had_intervals ? "" : all_fields(result, {}, result);
  // The fields have no room for a reason. Where perf would have stopped with one, it follows as a comment.
  const auto is_refused = [](const StatFigure& count) {
    return count.unavailable && count.unavailable->obstacle == "forbidden";
  };
  const auto refused = std::ranges::find_if(result.counts, is_refused);
  if (refused != result.counts.end() &&
      std::ranges::none_of(result.counts, [](const StatFigure& count) { return count.value && count.unit != "s"; }))
    text += terminal_text(fmt::format("# {}: {}", refused->unavailable->reason, refused->unavailable->remedy)) + '\n';
  return text;
}

}  // namespace rackgauge
