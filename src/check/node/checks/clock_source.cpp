// Whether the kernel has fallen back on a clock that is slow to read.
#include "check/node/registry.h"

namespace rackgauge::node {

void check_clock_source(Findings& out) {
  // Reading the first three takes a system call and about a microsecond. The others count only the timer's ticks.
  constexpr auto kFallbacks = std::to_array<std::string_view>({"hpet", "acpi_pm", "pit", "jiffies", "refined-jiffies"});
  constexpr const char* kRemedy =
      "see 'dmesg | grep -i clocksource' and the kernel's command line; if the TSC was marked unstable, update the "
      "BIOS "
      "and reboot";
  const std::string& source = out.node.host.clock_source;
  if (source.empty()) return out.absent("sysfs names no clock source");
  const std::string expected = out.baseline == nullptr ? "" : out.baseline->host.clock_source;
  if (!expected.empty() && source != expected) {
    out.warning("clock-source", out.host(),
                fmt::format("the clock source is {}, but {} in the baseline", source, expected), kRemedy);
  } else if (out.node.is_cluster_node() && std::ranges::count(kFallbacks, source) > 0) {
    out.warning(
        "clock-source", out.host(),
        fmt::format("the clock source is {}, which is far slower or coarser than the CPU's own counter", source),
        kRemedy);
  }
}

}  // namespace rackgauge::node
