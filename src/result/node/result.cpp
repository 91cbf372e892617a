#include "result/node/result.h"

namespace rackgauge::node {

double LinkMode::gigabits() const {
  // Up to 5 GT/s a byte takes 10 bits. Later generations send 128 bits in 130, and the sixth about as many.
  return is_known() ? gt_per_s.value_or(0) * lanes.value_or(0) * (gt_per_s <= 5 ? 0.8 : 128.0 / 130) : 0;
}

unsigned pcie_generation(double gt_per_s) {
  constexpr std::array kSpeeds = {5.0, 8.0, 16.0, 32.0, 64.0, 128.0};
  return 1 + std::ranges::count_if(kSpeeds, [&](double speed) { return speed <= gt_per_s; });
}

std::string link_words(const LinkMode& mode) {
  return mode.is_known() ? fmt::format("Gen{} x{}", pcie_generation(mode.gt_per_s.value_or(0)), mode.lanes.value_or(0))
                         : "";
}

uint64_t Adapter::bits_per_s() const {
  uint64_t fastest = 0;
  for (const AdapterPort& port : ports) fastest = std::max(fastest, port.bits_per_s.value_or(0));
  return fastest;
}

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
