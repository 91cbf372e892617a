#include <fmt/format.h>

#include "base/units.h"
#include "view/text/print.h"
#include "view/text/stat.h"
#include "view/text/text_table.h"

namespace rackgauge {
namespace {

std::string or_unknown(const std::string& text) { return text.empty() ? "unknown" : terminal_text(text); }

// "amd_umc (12)" for amd_umc_0 to amd_umc_11.
std::string list_pmus(const std::vector<CpuResult::Pmu>& pmus, std::string_view kind) {
  std::map<std::string, std::vector<std::string>> by_stem;
  for (const CpuResult::Pmu& pmu : pmus) {
    if (pmu.kind == kind) by_stem[pmu.name.substr(0, pmu.name.find_last_not_of("_0123456789") + 1)].push_back(pmu.name);
  }
  std::string text;
  for (const auto& [stem, names] : by_stem) {
    text += text.empty() ? "" : ", ";
    text += names.size() == 1 ? names.front() : fmt::format("{} ({})", stem, names.size());
  }
  return text.empty() ? "none" : text;
}

std::string listing_heading(std::string_view what, const EventTables& tables, Style style) {
  return style.bold(fmt::format("{} for {} ({}){}", what, or_unknown(tables.uarch), or_unknown(tables.cpuid),
                                tables.table.empty() ? "" : ", with " + terminal_text(tables.table))) +
         "\n\n";
}

std::string listing_detail(std::string_view text) {
  return text.empty() ? "" : fmt::format("    {}\n", terminal_text(text));
}

std::string encoding_text(const EventsResult::Encoding& encoding) {
  if (!encoding.type && !encoding.layout_assumed) return "no counter";
  std::string text = encoding.pmu;
  if (encoding.instances.size() > 1) text += fmt::format(" and {} more", encoding.instances.size() - 1);
  if (encoding.type) text += fmt::format(" type={}", *encoding.type);
  text += " config=" + or_unknown(encoding.config);
  if (!encoding.config1.empty() && encoding.config1 != "0x0") text += " config1=" + encoding.config1;
  if (!encoding.config2.empty() && encoding.config2 != "0x0") text += " config2=" + encoding.config2;
  return terminal_text(text) + (encoding.layout_assumed ? " *" : "");
}

}  // namespace

void warn_of_tables(const EventTables& tables, Terminal& terminal) {
  constexpr size_t kMostProblemsShown = 50;
  if (!terminal.is_new(0)) return;
  for (size_t index = 0; index < std::min(tables.problems.size(), kMostProblemsShown); ++index) {
    const auto& [file, entry, message] = tables.problems[index];
    terminal.warn(
        fmt::format("{} {}\n", terminal.warning_style.bad("error:"),
                    terminal_text(fmt::format("{}: {:.200}{}{}", file, entry, entry.empty() ? "" : ": ", message))));
  }
  if (tables.problems.size() > kMostProblemsShown)
    terminal.warn(fmt::format("and {} more\n", tables.problems.size() - kMostProblemsShown));
  for (const std::string& warning : tables.warnings) terminal.warning(warning);
}

std::string format_figure(double value, std::string_view unit) {
  if (unit == "ns") return format_time(value);
  if (unit == "B/s") return format_bandwidth(value);
  const std::string suffix = unit.empty() || unit == "ratio" ? "" : ' ' + terminal_text(unit);
  if (!(std::abs(value) < 1e18) || (std::abs(value) < 1000 && std::trunc(value) != value))
    return fmt::format("{:.4g}{}", value, suffix);
  return fmt::format("{}{}{}", value < 0 ? "-" : "",
                     fmt::group_digits(static_cast<uint64_t>(std::llround(std::abs(value)))), suffix);
}

std::string describe_command(const CountedCommand& command) {
  const auto time = [](std::optional<double> seconds) {
    return seconds ? format_time(*seconds * kSecond) : "an unknown time";
  };
  std::string ending = command.exit_status ? fmt::format("exited with {}", *command.exit_status) : "ended";
  if (command.signal != 0) ending = fmt::format("was ended by signal {}", command.signal);
  if (command.timed_out) ending = "was ended by --timeout";
  return fmt::format("The command took {} in user mode and {} in the kernel, and {}.", time(command.user_s),
                     time(command.system_s), ending);
}

void print(const CpuResult& result, Terminal& terminal) {
  if (result.error) return;
  TextTable table({{.width = 18}, {}}, 0, 1);
  const auto add = [&](const char* label, std::string_view text) { table.add({label, terminal_text(text)}); };
  table.add({"microarchitecture", terminal.style.bold(or_unknown(result.uarch)) +
                                      (result.product.empty() ? "" : ": " + terminal_text(result.product))});
  if (!result.brand.empty()) add("name", result.brand);
  add("id", or_unknown(result.cpuid) + (result.assumed ? ", as given" : ""));
  if (result.model && result.stepping && result.family) {
    add("",
        fmt::format("family {0}, model {1} ({1:#x}), stepping {2}", *result.family, *result.model, *result.stepping));
  } else if (result.model && result.stepping && result.vendor.starts_with("arm:")) {
    add("", fmt::format("implementer {}, part {:#x}, r{}p{}", result.vendor.substr(result.vendor.find(':') + 1),
                        *result.model, *result.stepping >> 4, *result.stepping & 15));
  }
  if (!result.builtin_table.empty()) {
    add("events", result.builtin_table.starts_with("generic")
                      ? "only the kernel's generic events and those in sysfs; no table is built in"
                      : "the built-in table " + result.builtin_table);
  }
  if (!result.perf_table.empty()) add("", "--tables adds perf's " + result.perf_table);
  for (const CpuResult::CoreType& type : result.core_types) {
    if (result.core_types.size() > 1) add("core type", type.uarch + (type.cpus.empty() ? "" : " on CPUs " + type.cpus));
  }
  if (result.is_virtual) add("virtual", *result.is_virtual ? "yes, under " + or_unknown(result.hypervisor) : "no");
  if (const std::optional<CpuResult::Topology>& topology = result.topology) {
    add("topology",
        topology->cores == 0
            ? "not reported by sysfs"
            : fmt::format("{}, {}, {}, {} online ({})", counted(topology->packages, "package"),
                          counted(std::max<size_t>(topology->numa_nodes, 1), "NUMA node"),
                          counted(topology->cores, "core"), counted(topology->cpus, "CPU"), topology->online));
  }
  if (result.pmus) {
    add("core PMUs", list_pmus(*result.pmus, "core"));
    add("uncore PMUs", list_pmus(*result.pmus, "uncore"));
    add("other PMUs", list_pmus(*result.pmus, "other"));
  }
  terminal.print(table.text());
}

void print(const EventsResult& result, Terminal& terminal) {
  warn_of_tables(result, terminal);
  if (!terminal.result_is_final || (result.error && result.events.empty() && result.unavailable.empty())) return;
  const Style style = terminal.style;
  // By position and name: an event's encodings, and what follows them.
  std::map<std::pair<size_t, std::string_view>, std::pair<std::string, std::string>> events;
  const auto add = [&](const auto& event, const std::string& encoding) {
    auto& [encodings, rest] = events[{event.position, event.name}];
    encodings.append(encodings.empty() ? "" : "; ").append(encoding);
    rest = (event.deprecated ? " (deprecated)\n" : "\n") + listing_detail(event.description);
  };
  for (const auto& event : result.events) add(event, encoding_text(event));
  for (const auto& event : result.unavailable) add(event, style.caution(terminal_text(event.why.reason)));
  std::string text = listing_heading("Events", result, style);
  for (const auto& [key, event] : events)
    text += style.accent(fmt::format("{:<47}", terminal_text(key.second))) + ' ' + event.first + event.second;
  if (std::ranges::any_of(result.events, &EventsResult::Encoding::layout_assumed))
    text += "\n* This machine has no such PMU, so its usual layout is assumed.\n";
  if (result.lists_all) text += "\nTracepoints are listed by pattern, as in: rackgauge events 'sched:*'\n";
  terminal.print(text);
}

void print(const MetricsResult& result, Terminal& terminal) {
  warn_of_tables(result, terminal);
  if (!terminal.result_is_final || (result.error && result.metrics.empty())) return;
  const Style style = terminal.style;
  std::string text = listing_heading("Metrics", result, style);
  for (const MetricsResult::Metric& metric : result.metrics) {
    const std::string name = metric.name + (metric.pmu.starts_with("cpu_") ? " on " + metric.pmu : "");
    text += fmt::format("{} {}\n{}", style.accent(fmt::format("{:<35}", terminal_text(name))),
                        terminal_text(fmt::format("{:<23} {}", metric.unit, fmt::join(metric.groups, ", "))),
                        listing_detail(metric.description));
    if (!metric.formula.empty() && !result.lists_all) {
      text += listing_detail(metric.scale == 1 ? "formula: " + metric.formula
                                               : fmt::format("formula: {} * ({})", metric.scale, metric.formula));
      text += listing_detail(fmt::format("events:  {}", fmt::join(metric.events, ", ")));
    }
    if (const std::optional<double> value = metric.evaluation ? metric.evaluation->value : std::nullopt) {
      text += fmt::format("    value:   {}{}\n", style.bold(format_figure(*value, metric.unit)),
                          metric.attention == true ? style.caution(", beyond its threshold") : "");
    } else if (metric.unavailable && !result.lists_all) {
      text += listing_detail("no value: " + metric.unavailable->reason);
    }
  }
  terminal.print(text);
}

void print(const StatResult& result, Terminal& terminal) {
  warn_of_tables(result, terminal);
  const bool has_fields = !result.field_separator.empty();
  // A result that is still growing holds only its newest interval, and a final one holds them from the first.
  size_t part = terminal.result_is_final ? 1 : terminal.parts_printed;
  result.intervals.for_each([&](const StatInterval& interval) {
    if (!terminal.is_new(part++)) return;
    terminal.print(has_fields ? interval_fields(result, interval) : interval_lines(interval));
  });
  if (!terminal.result_is_final || (result.error && result.runs.empty())) return;
  terminal.print(has_fields ? total_fields(result, terminal.parts_printed > 1) : stat_totals(result, terminal.style));
}

}  // namespace rackgauge
