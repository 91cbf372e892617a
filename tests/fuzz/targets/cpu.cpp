// Event lists, formulas, and the files of sysfs and perf that define them. Nothing is counted.
#include "base/json/codec.h"
#include "counting/listings.h"
#include "cpu/metrics/metric.h"
#include "fuzz/file_tree.h"
#include "fuzz/targets.h"
#include "view/text/print.h"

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

template <typename Result>
void show(const Result& result) {
  require_json(to_json(result));
  Terminal terminal{.print = [](std::string_view) {}, .warn = [](std::string_view) {}};
  print(result, terminal);
}

void show_events(std::span<const Event> events, const EventTables& tables = {}) {
  EventsResult result{{}, tables};
  add_events(events, result);
  show(result);
}

void show_metrics(std::span<const Metric> metrics, const Catalog& catalog, const EventTables& tables = {}) {
  const Figure count{.value = 1000};
  MetricsResult result{{}, tables};
  for (const Metric& metric : metrics)
    add_metric(metric, metric.evaluate([&](const Event&) { return &count; }), catalog, result);
  show(result);
}

}  // namespace

void event_syntax(std::string_view input) {
  accepts([&] {
    for (const std::vector<Event>& group : canned_catalog().get_list(input)) show_events(group);
  });
}

void metric_expr(std::string_view input) {
  static Literals literals(canned_catalog());
  const MetricEntry entry{{.name = "fuzzed", .file = "file"}, std::string(input)};
  accepts([&] {
    const Metric metric{&entry, Formula(entry.formula, entry, canned_catalog(), literals)};
    show_metrics({&metric, 1}, canned_catalog());
  });
}

// The file "id" names the CPU.
void cpu_tables(std::string_view input) {
  const FileTree tree(input);
  accepts([&] {
    const CatalogSources sources{tree.system(), CpuId::parse(tree.read("id")), tree.path() / "tables"};
    CpuResult identity;
    identify(sources, identity);
    show(identity);

    const Catalog catalog(sources);
    EventTables tables;
    Observer nobody;
    look_up_in_tables(sources, catalog, tables, nobody, [](std::vector<Problem>&) {});
    // The built-in ones never change, and would take all the time.
    std::vector<std::string> events;
    for (const auto& event : catalog.loaded().events) events.push_back(event.first);
    for (const Pmu& pmu : catalog.pmus()) {
      for (const auto& event : pmu.events()) events.push_back(event.first);
    }
    for (const std::string& name : events) accepts([&] { show_events(std::array{catalog.get(name)}, tables); });
    Literals literals(catalog);
    const Metrics metrics(catalog, literals);
    std::vector<Problem> problems;
    for (const auto& metric : catalog.loaded().metrics)
      accepts([&] { show_metrics(metrics.select({&metric.first, 1}, problems), catalog, tables); });
  });
}

}  // namespace rackgauge::fuzz
