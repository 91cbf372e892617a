#include "cli/tuning_options.h"

namespace rackgauge::cli {

std::vector<OptionGroup> tuning_options() {
  std::vector<OptionGroup> groups;
  for (const Knob& knob : kKnobs) {
    const std::string title = fmt::format("Tuning for {}", knob.transport.empty() ? "verbs and urma" : knob.transport);
    if (groups.empty() || groups.back().title != title) groups.push_back({title});
    groups.back().options.push_back({fmt::format("--{}", knob.name), std::string(knob.value), std::string(knob.help)});
  }
  return groups;
}

Tuning tuning_from(const Arguments& arguments) {
  Tuning tuning;
  for (const Knob& knob : kKnobs) {
    arguments.get(fmt::format("--{}", knob.name), [&](const std::string& text) {
      tuning.set(knob.name, text);
      return true;
    });
  }
  return tuning;
}

}  // namespace rackgauge::cli
