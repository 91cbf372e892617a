#include "sources/registry.h"

namespace rackgauge::sources {

Source load(const Settings& /*settings*/) {
  return [](ScrapeContext& in) {
    std::string_view rest = in.text(in.proc, "loadavg");
    const bool has_text = !rest.empty();
    for (const char* name : {"node_load1", "node_load5", "node_load15"}) {
      const std::optional<double> value = take_number(rest);
      if (has_text && !value)
        return in.note(SourceState::kFailed, in.proc + "loadavg does not start with three numbers");
      in.add({name, kGauge, "The load average over that many minutes"}, value);
    }
  };
}

}  // namespace rackgauge::sources
