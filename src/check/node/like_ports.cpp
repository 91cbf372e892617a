#include "check/node/like_ports.h"

#include <fmt/format.h>

#include "check/node/topology.h"

namespace rackgauge::node {

const Adapter* counterpart(const Adapter& adapter, const Inventory* other) {
  if (other == nullptr) return nullptr;
  const Adapter* const named = other->adapter(adapter.name);
  if (adapter.pci.empty() || (named != nullptr && named->pci == adapter.pci)) return named;
  const auto placed = std::ranges::find_if(
      other->adapters, [&](const Adapter& one) { return one.pci == adapter.pci && one.has_rdma == adapter.has_rdma; });
  return placed == other->adapters.end() ? named : &*placed;
}

std::vector<NodePort> ports_of(const Inventory& node, const Inventory* baseline) {
  std::vector<NodePort> ports;
  for (const Adapter& adapter : node.adapters) {
    const PciFunction* const function = node.function(adapter.pci);
    // The check of devices has blamed one that fell off the bus.
    if (function != nullptr && !std::ranges::all_of(branch_of(node, *function), &PciFunction::answers)) continue;
    const bool serves_a_gpu = is_rail_adapter(node, adapter);
    const auto fastest = std::ranges::max_element(adapter.ports, {}, &AdapterPort::bits_per_s);
    const Adapter* const before = counterpart(adapter, baseline);
    for (const AdapterPort& port : adapter.ports) {
      NodePort& entry = ports.emplace_back(NodePort{&adapter, &port, nullptr, serves_a_gpu && &port == &*fastest});
      entry.model = fmt::format("{} {} {} {}", function == nullptr ? "" : function->id, adapter.board_id,
                                port.link_layer, adapter.has_rdma);
      entry.kind = entry.is_rail ? fmt::format("rail {} {}", function->id, port.link_layer)
                                 : fmt::format("{} {} {}", entry.model, function == nullptr ? "" : model_of(*function),
                                               port.number);
      if (before == nullptr) continue;
      const auto same = std::ranges::find(before->ports, port.number, &AdapterPort::number);
      if (same != before->ports.end()) entry.in_baseline = &*same;
    }
  }
  return ports;
}

}  // namespace rackgauge::node
