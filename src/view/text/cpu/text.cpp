#include "view/text/cpu/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"

namespace rackgauge {
namespace {

std::string line(std::string_view label, std::string_view text) {
  return fmt::format("{:<18} {}\n", label, terminal_text(text));
}

// "amd_umc (12)" for amd_umc_0 to amd_umc_11.
std::string list_pmus(const std::vector<cpu::Pmu>& pmus, bool core, bool uncore) {
  std::map<std::string, std::vector<std::string>> kinds;
  for (const cpu::Pmu& pmu : pmus) {
    if (pmu.is_core == core && pmu.is_uncore == uncore)
      kinds[pmu.name.substr(0, pmu.name.find_last_not_of("_0123456789") + 1)].push_back(pmu.name);
  }
  std::vector<std::string> words;
  words.reserve(kinds.size());
  for (const auto& [kind, names] : kinds)
    words.push_back(names.size() == 1 ? names.front() : fmt::format("{} ({})", kind, names.size()));
  return words.empty() ? "none" : fmt::to_string(fmt::join(words, ", "));
}

std::string heading(const Listing& listing, std::string_view what, Style style) {
  const cpu::Catalog& catalog = *listing.catalog;
  const std::string& source = catalog.loaded().source;
  return style.bold(terminal_text(fmt::format("{} for {} ({}){}", what, catalog.model().uarch, catalog.id().to_string(),
                                              source.empty() ? "" : ", with " + source))) +
         "\n\n";
}

std::string describe(const PmuKind& kind) {
  const cpu::Encoding& encoding = *kind.first;
  if (!encoding.type && encoding.source == nullptr) return "no counter";
  std::string text =
      encoding.pmu + (kind.instances.size() > 1 ? fmt::format(" and {} more", kind.instances.size() - 1) : "");
  if (encoding.type) text += fmt::format(" type={}", *encoding.type);
  text += fmt::format(" config={:#x}", encoding.config[0]);
  for (const size_t word : {1, 2}) {
    if (encoding.config[word] != 0) text += fmt::format(" config{}={:#x}", word, encoding.config[word]);
  }
  return terminal_text(text) + (encoding.source != nullptr && encoding.source->is_assumed() ? " *" : "");
}

std::string indented(std::string_view text) { return text.empty() ? "" : fmt::format("    {}\n", terminal_text(text)); }

}  // namespace

std::string format_figure(double value, std::string_view unit) {
  if (unit == "ns") return format_time(value);
  if (unit == "B/s") return format_bandwidth(value);
  const std::string suffix = unit.empty() || unit == "ratio" ? "" : ' ' + terminal_text(unit);
  if (std::abs(value) >= 1e18 || (std::abs(value) < 1000 && std::trunc(value) != value))
    return fmt::format("{:.4g}{}", value, suffix);
  return fmt::format("{}{}{}", value < 0 ? "-" : "",
                     fmt::group_digits(static_cast<uint64_t>(std::llround(std::abs(value)))), suffix);
}

std::string to_text(const cpu::Survey& survey, Style style) {
  const cpu::CpuId& id = survey.id;
  std::string text = fmt::format("{:<18} {}{}\n", "microarchitecture", style.bold(survey.model.uarch),
                                 survey.model.product.empty() ? "" : fmt::format(": {}", survey.model.product));
  if (!survey.brand.empty()) text += line("name", survey.brand);
  text += line("id", id.to_string() + (survey.assumed ? ", as given" : ""));
  text += line(
      "", id.midr
              ? fmt::format("implementer {}, part {:#x}, r{}p{}", id.vendor.substr(id.vendor.find(':') + 1), id.model,
                            id.stepping >> 4, id.stepping & 15)
              : fmt::format("family {}, model {} ({:#x}), stepping {}", id.family, id.model, id.model, id.stepping));
  text += line("events", !survey.model.has_own_events() ? "only the kernel's and those of sysfs are built in"
                                                        : fmt::format("the built-in table {}", survey.model.table));
  if (!survey.model.perf_table.empty())
    text += line("", fmt::format("--tables adds perf's {}", survey.model.perf_table));
  for (const cpu::CoreType& type : survey.core_types) {
    if (survey.core_types.size() > 1)
      text += line("core type", type.uarch + (type.cpus.empty() ? "" : " on CPUs " + format_cpu_list(type.cpus)));
  }
  if (survey.hypervisor)
    text += line("virtual", survey.hypervisor->empty() ? "no" : "yes, under " + *survey.hypervisor);
  if (!survey.layout) return text;
  const cpu::Layout& layout = *survey.layout;
  text += line("topology", layout.cores == 0
                               ? "sysfs does not tell"
                               : fmt::format("{}, {}, {}, {} online ({})", counted(layout.packages, "package"),
                                             counted(std::max<size_t>(layout.numa_nodes, 1), "NUMA node"),
                                             counted(layout.cores, "core"), counted(layout.online.size(), "CPU"),
                                             format_cpu_list(layout.online)));
  return text + line("core PMUs", list_pmus(*survey.pmus, true, false)) +
         line("uncore PMUs", list_pmus(*survey.pmus, false, true)) +
         line("other PMUs", list_pmus(*survey.pmus, false, false));
}

std::string to_text(const EventListing& listing, Style style) {
  std::string text = heading(listing, "Events", style);
  bool any_assumed = false;
  for (const cpu::Event& event : listing.events) {
    std::vector<std::string> encodings;
    for (const PmuKind& kind : pmu_kinds_of(event))
      any_assumed |= encodings.emplace_back(describe(kind)).ends_with('*');
    if (encodings.empty()) encodings.push_back(style.caution(terminal_text(event.obstacle.value().cause)));
    text +=
        fmt::format("{} {}{}\n{}", style.accent(fmt::format("{:<47}", terminal_text(event.name))),
                    fmt::join(encodings, "; "), event.deprecated ? " (deprecated)" : "", indented(event.description));
  }
  if (any_assumed) text += "\n* This machine has no such PMU, so its usual layout is assumed.\n";
  if (listing.everything) text += "\nTracepoints are listed by pattern, as in: rackgauge events 'sched:*'\n";
  return text;
}

std::string to_text(const MetricListing& listing, Style style) {
  std::string text = heading(listing, "Metrics", style);
  for (size_t index = 0; index < listing.metrics.size(); ++index) {
    const cpu::Metric& metric = listing.metrics[index];
    const cpu::MetricEntry& entry = *metric.entry;
    const cpu::Figure& figure = listing.figures[index];
    const std::string name = entry.name + (entry.pmu.starts_with("cpu_") ? " on " + entry.pmu : "");
    text += fmt::format("{} {}\n{}", style.accent(fmt::format("{:<35}", terminal_text(name))),
                        terminal_text(fmt::format("{:<23} {}", entry.unit, fmt::join(entry.groups, ", "))),
                        indented(entry.description));
    if (metric.formula && !listing.everything) {
      std::vector<std::string_view> events;
      for (const cpu::Event& event : metric.inputs()) events.push_back(event.name);
      text += indented(entry.scale == 1 ? "formula: " + entry.formula
                                        : fmt::format("formula: {} * ({})", entry.scale, entry.formula));
      text += indented(fmt::format("events:  {}", fmt::join(events, ", ")));
    }
    if (figure.value) {
      text += fmt::format("    value:   {}{}\n", style.bold(format_figure(*figure.value, figure.unit)),
                          figure.attention == true ? style.caution(", beyond its threshold") : "");
    } else if (!metric.formula || (listing.counts_given && !listing.everything)) {
      text += indented("no value: " + figure.obstacle.value().cause);
    }
  }
  return text;
}

}  // namespace rackgauge
