// Judges how often each port has lost its link, and what it has received damaged.
#include "check/node/like_ports.h"
#include "check/node/registry.h"

namespace rackgauge::node {

void check_port_errors(Findings& out) {
  // A reboot of the node or its switch takes a link down once or twice. Bringing an interface up counts too.
  constexpr double kThriceAWeek = 3.0 / (7 * 24);
  const std::array<CounterRule, 2> flaps = {
      {{.name = "link_downed", .least = 3, .per_hour = kThriceAWeek, .ceiling = UINT8_MAX},
       {.name = "carrier_down_count", .least = 3, .per_hour = kThriceAWeek, .harmless_total = 4}}};
  // The ceilings are those of InfiniBand's PortCounters. 120 symbol errors an hour is the usual limit of its cables.
  const std::array<CounterRule, 7> errors = {
      {{.name = "symbol_error", .least = 10, .per_hour = 120, .ceiling = UINT16_MAX},
       {.name = "port_rcv_errors", .least = 10, .per_hour = 10, .ceiling = UINT16_MAX},
       {.name = "link_error_recovery", .least = 3, .per_hour = 1, .ceiling = UINT8_MAX},
       {.name = "local_link_integrity_errors", .ceiling = 15},
       {.name = "excessive_buffer_overrun_errors", .ceiling = 15},
       {.name = "rx_icrc_encapsulated", .least = 10, .per_hour = 10},
       {.name = "rx_crc_errors", .least = 10, .per_hour = 10}}};
  constexpr const char* kRemedy = "reseat or replace the port's cable and transceivers";
  bool any_counts = false;
  for (const NodePort& one : ports_of(out.node, out.earlier)) {
    any_counts |= !one.port->errors.empty();
    // A card that was replaced brings counts of its own.
    const bool has_history =
        one.in_baseline != nullptr && counterpart(*one.adapter, out.earlier)->guid == one.adapter->guid;
    const Counters* const before = has_history ? &one.in_baseline->errors : nullptr;
    out.counters("flapping", out.port(*one.adapter, *one.port), flaps, one.port->errors, before, kRemedy);
    out.counters("port-errors", out.port(*one.adapter, *one.port), errors, one.port->errors, before, kRemedy);
  }
  if (!any_counts) out.absent("no port has error counters");
}

}  // namespace rackgauge::node
