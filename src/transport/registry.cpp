#include "transport/registry.h"

#include <algorithm>
#include <array>

#include "transport/null/null.h"
#include "transport/shm/shm.h"
#include "transport/tcp/tcp.h"
#include "transport/urma/urma.h"
#include "transport/verbs/verbs.h"

namespace rackgauge {

std::span<const Transport> transports() {
  static const std::array kTable = {shm_transport(), tcp_transport(), verbs_transport(), urma_transport(),
                                    null_transport()};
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
  std::string names;
  for (const Transport& transport : transports()) {
    if (transport.takes(option)) names.append(names.empty() ? "" : " and ").append(transport.name);
  }
  return names;
}

}  // namespace rackgauge
