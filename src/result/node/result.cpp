#include "result/node/result.h"

namespace rackgauge::node {

const PciFunction* Inventory::function(std::string_view address) const {
  const auto found = std::ranges::find(pci, address, &PciFunction::pci);
  return found == pci.end() ? nullptr : &*found;
}

const Adapter* Inventory::adapter(std::string_view name) const {
  const auto found = std::ranges::find(adapters, name, &Adapter::name);
  return found == adapters.end() ? nullptr : &*found;
}

bool Inventory::is_cluster_node() const {
  return (!gpus.empty() && !identity.is_portable) ||
         std::ranges::any_of(adapters, [](const Adapter& one) { return one.has_rdma && !one.pci.empty(); });
}

}  // namespace rackgauge::node
