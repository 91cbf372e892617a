#include "sources/registry.h"

namespace rackgauge::sources {
namespace {

constexpr auto kFrequencyFiles = std::to_array<Named<MetricFamily>>({
    {"scaling_cur_freq", {"node_cpu_scaling_frequency_hertz", kGauge, "The clock of each CPU"}},
    {"scaling_min_freq", {"node_cpu_scaling_frequency_min_hertz", kGauge, "The lowest clock that it may take"}},
    {"scaling_max_freq", {"node_cpu_scaling_frequency_max_hertz", kGauge, "The highest clock that it may take"}},
});

}  // namespace

void read_frequency(ScrapeContext& in) {
  const std::string cpus = in.sys + "devices/system/cpu/";
  for (const std::string& name : in.recent_names_in(cpus)) {
    const std::string_view number = digits_after("cpu", name);
    if (number.empty()) continue;
    for (const auto& [file, family] : kFrequencyFiles) {
      // An offline CPU's files fail, and a driver that cannot tell writes 0 or "<unknown>".
      const std::string_view text = in.text_if_any(cpus, name, "/cpufreq/", file);
      if (text.empty()) break;
      if (to_number(text) > 0) in.add(family, {{"cpu", number}}, scaled(to_number(text), 1000));
    }
  }
}

}  // namespace rackgauge::sources
