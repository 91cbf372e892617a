// The packets that AMD GPUs had to send again over PCIe.
#include "check/node/checks/amd_gpus.h"
#include "check/node/registry.h"

namespace rackgauge::node {

void check_amd_pcie(Findings& out) {
  // PCIe allows one wrong bit in 10^12, which is 0.06 a minute for each GT/s of each lane.
  constexpr double kReplaysPerMinutePerGtPerS = 0.06;
  // Training a link costs some replays.
  constexpr uint64_t kHarmlessReplays = 1000;
  if (!has_amd_figures(
          out, [](const AmdGpu& gpu) { return gpu.pcie_errors.contains("replays"); }, "PCIe replays"))
    return;
  for (const AmdGpu& gpu : out.node.amd_gpus) {
    const PciFunction* const function = out.node.function(gpu.pci);
    const LinkMode link = function == nullptr ? LinkMode() : function->most;
    // A virtual machine may hide the link, which is then taken for Gen5 x16.
    const double per_minute = kReplaysPerMinutePerGtPerS * link.gt_per_s.value_or(32) * link.lanes.value_or(16);
    const std::array rules = {CounterRule{.name = "replays",
                                          .least = static_cast<uint64_t>(std::clamp(per_minute, 0.0, 1e6)) + 1,
                                          .per_hour = 60 * per_minute,
                                          .harmless_total = kHarmlessReplays}};
    const AmdGpu* const before = earlier_amd_gpu(out, gpu);
    out.counters("pcie-errors", out.function(gpu.pci), rules, gpu.pcie_errors,
                 before == nullptr ? nullptr : &before->pcie_errors, "reseat the GPU and its riser or cable");
  }
}

}  // namespace rackgauge::node
