#include <charconv>
#include <cmath>
#include <set>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/cpu/shared.h"
#include "view/text/cpu/json.h"
#include "view/text/cpu/text.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kMetricsExamples = R"(Examples:
  rackgauge metrics
  rackgauge metrics topdown --cpuid AuthenticAMD-26-2-1
  rackgauge metrics mips --set instructions=6G --set duration_time=2)";

using Setting = std::pair<std::string, double>;

// An event's own terms have equals signs too.
Setting parse_setting(const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos || equals == 0)
    throw usage_error(fmt::format("'{}' gives no count", terminal_text(text)), "write it like ex_ret_instr=1000000");
  const std::string name = to_lower(trim(text.substr(0, equals)));
  const std::string count(trim(text.substr(equals + 1)));
  double value = 0;
  const auto [end, error] = std::from_chars(count.data(), count.data() + count.size(), value);
  if (error == std::errc() && *end == '\0' && std::isfinite(value) && value >= 0) return {name, value};
  return {name, name == cpu::kDurationTime ? to_seconds(parse_time(count)) : parse_rate(count)};
}

// By names in lower case.
std::map<std::string, cpu::Figure> counts_from(const std::vector<Setting>& settings, const cpu::Catalog& catalog) {
  std::map<std::string, cpu::Figure> counts;
  for (const auto& [name, value] : settings) counts[name] = {.name = name, .value = value};
  // These two stand for the CPU's own events as well.
  for (const char* name : {"instructions", "cycles"}) {
    if (counts.contains(name)) counts.emplace(catalog.builtin().metrics.find(name)->second.formula, counts[name]);
  }
  return counts;
}

ExitStatus list_metrics(const Arguments& arguments, const std::optional<OutputFile>& json) {
  const cpu::Catalog catalog(sources_from(arguments));
  cpu::Literals literals(catalog);
  const std::vector<Setting> settings = arguments.all("--set", [&](const std::string& text) {
    const Setting setting = parse_setting(text);
    if (setting.first.starts_with('#')) literals.set(setting.first, setting.second);
    return setting;
  });
  const cpu::Metrics metrics(catalog, literals);
  MetricListing listing{{.catalog = &catalog, .everything = !arguments.has("NAME")}};
  listing.counts_given = !settings.empty();
  looking_up(catalog, arguments, [&] {
    listing.metrics = listing.everything ? metrics.all(listing.problems)
                                         : metrics.select(names_from(arguments, "NAME"), listing.problems);
  });
  const std::map<std::string, cpu::Figure> counts = counts_from(settings, catalog);
  std::set<std::string> used;
  for (const cpu::Metric& metric : listing.metrics) {
    listing.figures.push_back(metric.evaluate([&](const cpu::Event& event) {
      const auto found = counts.find(to_lower(event.name));
      return found == counts.end() ? nullptr : &found->second;
    }));
    for (const cpu::Event& event : metric.inputs()) {
      if (const auto found = counts.find(to_lower(event.name)); found != counts.end()) used.insert(found->second.name);
    }
  }
  for (const auto& [name, value] : settings) {
    if (!name.starts_with('#') && !used.contains(name))
      Console(STDERR_FILENO).print(fmt::format("warning: no formula here has the event '{}'\n", terminal_text(name)));
  }
  conclude(listing, arguments);
  return show(
      json, [&](Style style) { return to_text(listing, style); }, [&] { return to_json(listing); }, listing.failure);
}

}  // namespace

OldCommand metrics_command() {
  const OptionGroup what = {
      "Metrics",
      {{"NAME", "", "Metrics, or groups of them (all that the CPU can measure)", true},
       {"--set", "EVENT=COUNT", "Work the formulas out with this count; also duration_time=SECONDS or #smt_on=1", true},
       cpuid_option(),
       tables_option()}};
  return {"metrics",
          "List metrics and their formulas, or work them out from given counts",
          {what, json_options(), system_file_options()},
          kMetricsExamples,
          [](const Arguments& arguments) { return with_json(arguments, "metrics", {"metrics"}, list_metrics); }};
}

}  // namespace rackgauge::cli
