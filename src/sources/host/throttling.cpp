// What holds the CPUs' clocks down: heat, the governor, and the hardware's own range.
#include <set>

#include "base/topology.h"
#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr auto kHardwareClockFiles = std::to_array<Named<MetricFamily>>({
    {"cpuinfo_cur_freq", {"node_cpu_frequency_hertz", kGauge, "The clock by the hardware; only root may read it"}},
    {"cpuinfo_avg_freq", {"node_cpu_frequency_avg_hertz", kGauge, "The hardware's mean clock of late"}},
    {"cpuinfo_min_freq", {"node_cpu_frequency_min_hertz", kGauge, "The lowest clock that the hardware has"}},
    {"cpuinfo_max_freq", {"node_cpu_frequency_max_hertz", kGauge, "The highest clock that the hardware has"}},
});

void read_clock_policy(const std::string& folder, std::string_view cpu, ScrapeContext& in) {
  const std::string governor(in.text_if_any(folder, "scaling_governor"));
  if (governor.empty()) return;
  std::string_view governors = in.text_if_any(folder, "scaling_available_governors");
  for (std::string_view name; !(name = take_word(governors)).empty();) {
    in.add({"node_cpu_scaling_governor", kGauge, "1 for the governor that each CPU has"},
           {{"cpu", cpu}, {"governor", name}}, name == governor ? 1 : 0);
  }
  for (const auto& [file, family] : kHardwareClockFiles) {
    if (const std::optional<double> kilohertz = to_number(in.text_if_any(folder, file)); kilohertz > 0)
      in.add(family, {{"cpu", cpu}}, *kilohertz * 1000);
  }
}

}  // namespace

void read_throttling(ScrapeContext& in) {
  const std::string cpus = in.sys + "devices/system/cpu/";
  // The threads of a core, and the cores of a package, each have a copy of its count.
  std::set<std::pair<std::string, std::string>> cores;
  std::set<std::string> packages;
  for (const std::string& name : in.names_in(cpus)) {
    const std::string_view cpu = digits_after("cpu", name);
    if (cpu.empty()) continue;
    const std::string folder = cpus + name + '/';
    read_clock_policy(folder + "cpufreq/", cpu, in);
    if (!in.exists(folder, "thermal_throttle")) continue;
    const std::string package(in.text(folder, "topology/physical_package_id"));
    const std::string core(in.text(folder, "topology/core_id"));
    if (package.empty() || core.empty()) continue;
    if (cores.emplace(package, core).second) {
      in.add({"node_cpu_core_throttles_total", kCounter, "Times that each core was slowed for its heat"},
             {{"core", core}, {"package", package}}, in.number(folder, "thermal_throttle/core_throttle_count"));
    }
    if (packages.insert(package).second) {
      in.add({"node_cpu_package_throttles_total", kCounter, "Times that each package was slowed for its heat"},
             {{"package", package}}, in.number(folder, "thermal_throttle/package_throttle_count"));
    }
  }
  if (const std::string_view isolated = in.text(cpus, "isolated"); !isolated.empty() && is_digit(isolated.front())) {
    for (const auto cpu : parse_cpu_list(isolated))
      in.add({"node_cpu_isolated", kGauge, "The CPUs that the scheduler leaves alone"}, {{"cpu", std::to_string(cpu)}},
             1);
  }
}

}  // namespace rackgauge::sources
