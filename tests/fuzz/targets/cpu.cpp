// Event lists, formulas, and the files of sysfs and perf that define them. Nothing is counted.
#include "fuzz/file_tree.h"
#include "fuzz/targets.h"
#include "view/text/cpu/json.h"
#include "view/text/cpu/text.h"

namespace rackgauge::fuzz {
namespace {

using namespace cpu;

constexpr std::string_view kZen5 = "AuthenticAMD-26-2-1";

// A folder of its own, so that the result is the same on every machine.
const Catalog& canned_catalog() {
  static const FileTree tree(
      "sys/devices/system/cpu/online\n0-1\f"
      "sys/bus/event_source/devices/cpu/type\n4\f"
      "sys/bus/event_source/devices/cpu/format/event\nconfig:0-7,32-35\f"
      "sys/bus/event_source/devices/cpu/format/umask\nconfig:8-15\f"
      "sys/bus/event_source/devices/cpu/format/cmask\nconfig:24-31\f"
      "sys/bus/event_source/devices/uncore_imc_0/type\n20\f"
      "sys/bus/event_source/devices/uncore_imc_0/cpumask\n0\f"
      "sys/bus/event_source/devices/uncore_imc_0/format/event\nconfig1:0-63\f"
      "sys/bus/event_source/devices/uncore_imc_0/events/reads\nevent=4\f"
      "sys/kernel/tracing/events/sched/sched_switch/id\n300");
  static const Catalog catalog({tree.system(), CpuId::parse(kZen5)});
  return catalog;
}

void show(const Listing& listing, std::vector<Event> events) {
  const EventListing shown{listing, std::move(events)};
  require_json(to_json(shown));
  to_text(shown, {});
}

void show(const Listing& listing, std::vector<Metric> metrics) {
  const Figure count{.value = 1000};
  MetricListing shown{listing, std::move(metrics), {}, true};
  for (const Metric& metric : shown.metrics)
    shown.figures.push_back(metric.evaluate([&](const Event&) { return &count; }));
  require_json(to_json(shown));
  to_text(shown, {});
}

}  // namespace

void event_syntax(std::string_view input) {
  accepts([&] {
    for (std::vector<Event>& group : canned_catalog().get_list(input)) show({&canned_catalog()}, std::move(group));
  });
}

void metric_expr(std::string_view input) {
  static Literals literals(canned_catalog());
  const MetricEntry entry{{.name = "fuzzed", .file = "file"}, std::string(input)};
  accepts([&] {
    show({&canned_catalog()}, {Metric{&entry, Formula(entry.formula, entry, canned_catalog(), literals)}});
  });
}

// The file "id" names the CPU.
void cpu_tables(std::string_view input) {
  const FileTree tree(input);
  accepts([&] {
    const CpuId id = CpuId::parse(tree.read("id"));
    const Survey survey = Survey::take(tree.system(), id);
    require_json(to_json(survey));
    to_text(survey, {});

    const Catalog catalog({tree.system(), id, tree.path() / "tables"});
    Listing listing{&catalog, catalog.loaded().problems};
    // The built-in ones never change, and would take all the time.
    std::vector<std::string> events;
    for (const auto& event : catalog.loaded().events) events.push_back(event.first);
    for (const Pmu& pmu : catalog.pmus()) {
      for (const auto& event : pmu.events()) events.push_back(event.first);
    }
    for (const std::string& name : events) accepts([&] { show(listing, {catalog.get(name)}); });
    Literals literals(catalog);
    const Metrics metrics(catalog, literals);
    for (const auto& metric : catalog.loaded().metrics)
      accepts([&] { show(listing, metrics.select({&metric.first, 1}, listing.problems)); });
  });
}

}  // namespace rackgauge::fuzz
