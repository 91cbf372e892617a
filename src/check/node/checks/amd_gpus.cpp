#include "check/node/checks/amd_gpus.h"

#include <fmt/format.h>

#include "check/node/registry.h"

namespace rackgauge::node {

bool has_amd_figures(Findings& out, bool (*has_figures)(const AmdGpu&), std::string_view figures) {
  if (std::ranges::any_of(out.node.amd_gpus, has_figures)) return true;
  out.absent(out.node.amd_gpus.empty() ? "there is no AMD GPU" : fmt::format("no AMD GPU reports {}", figures));
  return false;
}

// Names the GPUs of which the other checks see less than they could. That is no fault of the node.
void check_amd_state(Findings& out) {
  if (!has_amd_figures(
          out, [](const AmdGpu& gpu) { return gpu.is_for_compute; }, "its health"))
    return;
  for (const AmdGpu& gpu : out.node.amd_gpus) {
    if (gpu.is_for_compute && gpu.is_suspended) {
      out.note("gpu-asleep", out.function(gpu.pci),
               "the GPU is suspended to save power, so its error counts, link states and throttling were not read",
               "check again while the GPU is in use, or write 'on' to its power/control in /sys");
    } else if (gpu.has_unknown_metrics) {
      out.note(
          "gpu-metrics", out.function(gpu.pci),
          fmt::format(
              "gpu_metrics has revision {}, which this release cannot read, so XGMI and throttling were not checked",
              gpu.metrics_revision),
          "upgrade rackgauge if the revision is above 1.9, and otherwise upgrade the driver");
    }
  }
}

}  // namespace rackgauge::node
