// Finds an IOMMU that translates for GPUs and RDMA adapters. Their traffic to each other must then pass the root
// complex.
#include <fmt/format.h>

#include "check/node/registry.h"
#include "check/node/topology.h"

namespace rackgauge::node {

void check_iommu(Findings& out) {
  const Inventory& node = out.node;
  if (!node.identity.hypervisor.empty()) return out.absent("in a virtual machine, the hypervisor controls the IOMMU");
  if (node.gpudirect.has_smmu) return out.absent("Arm servers are designed to run with IOMMU translation on");
  const auto translates = [](const PciFunction& function) { return function.iommu_domain.starts_with("DMA"); };
  const std::vector<PeerRoute> routes = peer_routes(node);
  About on_a_switch;
  for (const PeerRoute& route : routes) {
    for (const PciFunction* const end : {route.gpu, route.peer}) {
      if (translates(*end)) on_a_switch = on_a_switch.with(out.function(end->pci).subjects);
    }
  }
  About elsewhere;
  bool has_peers = !routes.empty();
  for (const Gpu& gpu : node.gpus) {
    const Adapter* const adapter = node.adapter(gpu.nearest_adapter);
    if (adapter == nullptr) continue;
    has_peers = true;
    for (const std::string& address : {gpu.pci, adapter->pci}) {
      if (translates(*node.function(address))) elsewhere = elsewhere.with(out.function(address).subjects);
    }
  }
  if (!has_peers) return out.absent("no GPU has an RDMA adapter, or another GPU on its switch");
  constexpr const char* kRemedy = "boot with iommu=pt, or turn the IOMMU off in the BIOS";
  const auto text = [](const About& about) {
    return fmt::format("the IOMMU translates addresses for {}, which slows or breaks GPUDirect",
                       fmt::join(about.subjects, ", "));
  };
  if (!on_a_switch.subjects.empty()) return out.error("iommu", on_a_switch, text(on_a_switch), kRemedy);
  if (!elsewhere.subjects.empty()) out.warning("iommu", elsewhere, text(elsewhere), kRemedy);
}

}  // namespace rackgauge::node
