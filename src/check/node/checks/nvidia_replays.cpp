// Judges how often NVIDIA's GPUs have had to send a PCIe packet again.
#include <cmath>

#include "check/node/checks/nvidia.h"
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

constexpr const char* kReplayCounter = "the count of PCIe replays";

Counters pcie_replay_count(const NvidiaGpu& gpu) {
  return gpu.pcie_replays ? Counters{{kReplayCounter, *gpu.pcie_replays}} : Counters();
}

// DCGM's limit: one bit in 10^12 may be bad, which is 31 a minute at Gen5 x16. A link that is unknown is taken for
// that.
double most_replays_a_minute(const PciFunction* function) {
  constexpr double kBadBitsAMinuteForOneGigabit = 0.06;
  const LinkMode most = function == nullptr ? LinkMode() : function->most;
  const double gigabits = most.gt_per_s.value_or(0) * most.lanes.value_or(0);
  return std::ceil(kBadBitsAMinuteForOneGigabit * (gigabits > 0 ? gigabits : 32 * 16));
}

}  // namespace

void check_nvidia_replays(Findings& out) {
  const NvidiaGpus gpus = working_nvidia_gpus(out);
  if (!gpus.empty() && std::ranges::none_of(gpus, [](const NvidiaGpu* gpu) { return gpu->pcie_replays.has_value(); }))
    out.absent("no NVIDIA GPU counts PCIe replays");
  for (const NvidiaGpu* const gpu : gpus) {
    const double most = most_replays_a_minute(out.node.function(gpu->pci));
    const std::array<CounterRule, 1> rules = {{{.name = kReplayCounter,
                                                .least = static_cast<uint64_t>(most) + 1,
                                                .per_hour = 60 * most,
                                                .harmless_total = static_cast<uint64_t>(most)}}};
    judge_nvidia_counters(out, *gpu, "pcie-errors", rules, pcie_replay_count, "reseat the GPU and its riser or cable");
  }
}

}  // namespace rackgauge::node
