#include "sources/registry.h"

namespace rackgauge::sources {

void read_load(ScrapeContext& in) {
  std::string_view rest = in.text(in.proc, "loadavg");
  const bool has_text = !rest.empty();
  for (const char* name : {"node_load1", "node_load5", "node_load15"}) {
    const std::optional<double> value = take_number(rest);
    if (has_text && !value) return in.note(SourceState::kFailed, in.proc + "loadavg does not start with three numbers");
    in.add({name, kGauge, "The load average over that many minutes"}, value);
  }
}

void read_pressure(ScrapeContext& in) {
  for (const std::string resource : {"cpu", "io", "memory", "irq"}) {
    // A kernel that was booted without psi has the files, and refuses to read them.
    const std::string_view lines = in.text_if_any(in.proc, "pressure/", resource);
    const std::string prefix = "node_pressure_" + resource;
    in.add({prefix + "_waiting_seconds_total", kCounter, "Time in which some thread waited for it"},
           pressure_total("some", lines));
    // The line "full" is not defined for the whole machine's CPUs.
    if (resource == "cpu") continue;
    in.add({prefix + "_stalled_seconds_total", kCounter, "Time in which all threads waited for it"},
           pressure_total("full", lines));
  }
}

}  // namespace rackgauge::sources
