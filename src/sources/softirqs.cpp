#include "sources/registry.h"

namespace rackgauge::sources {

Source softirqs(const Settings& /*settings*/) {
  return [](ScrapeContext& in) {
    std::string_view rest = in.text(in.proc, "softirqs");
    const std::vector<std::string_view> cpus = take_cpu_heading(rest);
    while (!rest.empty()) {
      std::string_view line = take_line(rest);
      const std::string_view type = trim(take_until(line, ':'));
      for (const std::string_view cpu : cpus) {
        in.add({"node_softirqs_functions_total", kCounter, "Softirqs of each kind on each CPU"},
               {{"cpu", cpu}, {"type", type}}, take_number(line));
      }
    }
  };
}

}  // namespace rackgauge::sources
