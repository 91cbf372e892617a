// Checks that an adapter can register an NVIDIA GPU's memory. Otherwise NCCL copies through the host, and says nothing.
#include "check/node/registry.h"
#include "check/node/topology.h"

namespace rackgauge::node {

void check_peermem(Findings& out) {
  const Inventory& node = out.node;
  const auto has_adapter = [](const Gpu& gpu) { return !gpu.nearest_adapter.empty(); };
  if (!node.gpudirect.has_peermem || std::ranges::none_of(node.gpus, has_adapter))
    return out.absent("NVIDIA's module is not loaded, or no GPU has an RDMA adapter");
  if (*node.gpudirect.has_peermem) return;
  constexpr const char* kRemedy =
      "run 'modprobe nvidia-peermem', which needs RDMA drivers with peer memory, such as DOCA-OFED's; or use NVIDIA's "
      "open module, which has dma-buf";
  if (node.gpudirect.has_dmabuf) {
    if (out.baseline != nullptr && out.baseline->gpudirect.has_peermem == true) {
      out.warning(
          "peermem", out.host(),
          "nvidia-peermem is not loaded, unlike in the baseline; only programs that use dma-buf get GPUDirect RDMA",
          "run 'modprobe nvidia-peermem'");
    }
    return;
  }
  constexpr const char* kText =
      "nvidia-peermem is not loaded, and the driver has no dma-buf, so GPUDirect RDMA cannot work";
  // NCCL uses GPUDirect only where the adapter is on the GPU's switches.
  const std::vector<PeerRoute> routes = peer_routes(node);
  const bool is_built_for_it =
      std::ranges::any_of(routes, [](auto& route) { return route.peer->role == PciRole::kAdapter; });
  is_built_for_it ? out.error("peermem", out.host(), kText, kRemedy)
                  : out.warning("peermem", out.host(), kText, kRemedy);
}

}  // namespace rackgauge::node
