// Without persistence mode the driver shuts a GPU down after each job, and forgets its volatile counts of errors.
#include "check/node/checks/nvidia.h"
#include "check/node/registry.h"

namespace rackgauge::node {

void check_nvidia_persistence(Findings& out) {
  NvidiaGpus gpus = working_nvidia_gpus(out);
  if (gpus.empty()) return;
  if (!out.node.is_cluster_node()) return out.absent("this machine is not a cluster node");
  std::erase_if(gpus, [](const NvidiaGpu* gpu) { return gpu->is_persistent != false; });
  if (gpus.empty()) return;
  out.warning("persistence-mode", about_nvidia(out, gpus),
              "persistence mode is off, so jobs start seconds later, and error counts are lost between jobs",
              "run 'systemctl enable --now nvidia-persistenced', or 'nvidia-smi --persistence-mode=1'");
}

}  // namespace rackgauge::node
