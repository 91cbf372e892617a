#include "transport/registry.h"

#include <net/if.h>

namespace rackgauge {

std::span<const Transport> transports() {
  static const std::array kTable = {shm_transport(),   tcp_transport(),  udp_transport(),
                                    verbs_transport(), urma_transport(), null_transport()};
  return kTable;
}

const Transport* find_transport(std::string_view name) {
  for (const Transport& transport : transports()) {
    if (transport.name == name) return &transport;
  }
  return nullptr;
}

const std::vector<const TransportOption*>& all_transport_options() {
  static const std::vector kAll = [] {
    std::vector<const TransportOption*> all;
    for (const Transport& transport : transports()) {
      for (const std::span<const TransportOption> table : transport.options) {
        if (std::ranges::count(all, table.data()) > 0) continue;
        for (const TransportOption& option : table) all.push_back(&option);
      }
    }
    return all;
  }();
  return kAll;
}

const TransportOption* find_transport_option(std::string_view name) {
  for (const TransportOption* option : all_transport_options()) {
    if (option->name == name) return option;
  }
  return nullptr;
}

std::string transports_that_take(const TransportOption& option) {
  std::vector<std::string_view> names;
  for (const Transport& transport : transports()) {
    if (transport.takes(option)) names.push_back(transport.name);
  }
  if (names.size() == 1) return std::string(names.front());
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

bool Transport::takes(const TransportOption& option) const {
  const auto is_it = [&](const TransportOption& row) { return &row == &option; };
  return std::ranges::any_of(options, [&](const auto& table) { return std::ranges::any_of(table, is_it); });
}

void Transport::check(const LinkSpec& spec) const {
  if (std::ranges::find(capabilities.operations, spec.op, &Named<Op>::value) == capabilities.operations.end()) {
    throw usage_error(
        fmt::format("{} {} has no {} {}", flag("--transport"), name, flag("--op"), name_of(kOps, spec.op)),
        "choose one of " + list_names(capabilities.operations));
  }
  for (const auto& [given, value] : spec.options.values()) {
    const TransportOption& option = *find_transport_option(given);
    if (takes(option)) continue;
    throw usage_error(fmt::format("{} has no effect on {} {}", flag("--" + given), flag("--transport"), name),
                      "it is for " + transports_that_take(option));
  }
  if (check_options != nullptr) check_options(spec);
}

void Transport::check_device(const std::string& device) const {
  if (capabilities.devices == DeviceKind::kNone) {
    throw usage_error(fmt::format("{} {} has no devices", flag("--transport"), name), "leave out " + flag("--device"));
  }
  if (capabilities.devices == DeviceKind::kInterface && if_nametoindex(device.c_str()) == 0)
    throw usage_error(fmt::format("there is no network interface '{}'", device), "'ip link' lists the interfaces");
}

}  // namespace rackgauge
