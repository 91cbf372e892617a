#include "cli/tuning_options.h"

#include "transport/registry.h"

namespace rackgauge::cli {

std::vector<OptionGroup> tuning_options() {
  std::vector<OptionGroup> groups;
  for (const TransportOption* option : all_transport_options()) {
    const std::string title = fmt::format("Tuning for {}", transports_that_take(*option));
    if (groups.empty() || groups.back().title != title) groups.push_back({title});
    groups.back().options.push_back(
        {fmt::format("--{}", option->name), std::string(option->placeholder), std::string(option->help)});
  }
  return groups;
}

TransportOptions tuning_from(const Arguments& arguments) {
  TransportOptions tuning;
  for (const TransportOption* option : all_transport_options()) {
    arguments.get(fmt::format("--{}", option->name), [&](const std::string& text) {
      tuning.set(option->name, text);
      return true;
    });
  }
  return tuning;
}

}  // namespace rackgauge::cli
