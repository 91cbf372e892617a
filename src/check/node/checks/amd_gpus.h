// What the checks of AMD GPUs share.
#pragma once

#include "check/node/findings.h"

namespace rackgauge::node {

// The GPU at that address, or null.
inline const AmdGpu* amd_gpu_at(const Inventory* node, const std::string& address) {
  if (node == nullptr) return nullptr;
  const auto found = std::ranges::find(node->amd_gpus, address, &AmdGpu::pci);
  return found == node->amd_gpus.end() ? nullptr : &*found;
}

// The same card in this node's earlier result, or null. One that has since been replaced is another card.
inline const AmdGpu* earlier_amd_gpu(const Findings& out, const AmdGpu& gpu) {
  const AmdGpu* const before = amd_gpu_at(out.earlier, gpu.pci);
  return before != nullptr && before->unique_id == gpu.unique_id ? before : nullptr;
}

// Whether the two are of one model. `other` is in `other_node`, which may be the baseline.
inline bool is_like_amd_gpu(const Inventory& node, const AmdGpu& gpu, const Inventory& other_node,
                            const AmdGpu& other) {
  const PciFunction* const ours = node.function(gpu.pci);
  const PciFunction* const theirs = other_node.function(other.pci);
  return ours != nullptr && theirs != nullptr && ours->id == theirs->id;
}

// Says that the check does not apply, unless some GPU `has_figures` for it. `figures` follows "no AMD GPU reports".
bool has_amd_figures(Findings& out, bool (*has_figures)(const AmdGpu&), std::string_view figures);

}  // namespace rackgauge::node
