// Finds NVIDIA GPUs that PCI and NVML disagree about, that are lost, or that wait for a reset or a reboot.
#include <fmt/format.h>

#include "check/node/checks/nvidia.h"
#include "check/node/registry.h"
#include "check/node/topology.h"
#include "sources/nvidia_health.h"

namespace rackgauge::node {
namespace {

void give_nvidia_advice(Findings& out, const char* code, About about, const sources::NvidiaAdvice& advice) {
  out.error(code, std::move(about), std::string(advice.cause), std::string(advice.remedy));
}

// Whether the PCI tree alone shows that the GPU is gone, so that the check of devices reports it.
bool is_missing_by_pci(const Findings& out, const NvidiaGpu& gpu) {
  const Inventory& node = out.node;
  if (const PciFunction* const function = node.function(gpu.pci)) return !function->answers;
  if (out.baseline != nullptr && node.gpus.size() < out.baseline->gpus.size()) return true;
  return node.identity.hypervisor.empty() && lacks_gpus_of_a_board(node);
}

void judge_nvidia_faults(Findings& out, const NvidiaDriver& driver) {
  const bool all_answer = std::ranges::all_of(
      out.node.pci, [](const PciFunction& function) { return function.role != PciRole::kGpu || function.answers; });
  if (driver.fault != NvidiaFault::kNone && all_answer) {
    const sources::NvidiaAdvice advice = sources::advice_for(driver.fault);
    out.error("missing-device", out.host(),
              fmt::format("NVML does not start, because one GPU is faulty: {}", advice.cause),
              std::string(advice.remedy));
  }
  if (!driver.suspects.empty() && all_answer) {
    out.error("missing-device", About{fmt::format("GPUs {}", fmt::join(driver.suspects, ", ")), driver.suspects},
              "at least one of these GPUs is missing from NVML",
              std::string(sources::advice_for(NvidiaFault::kUnlisted).remedy));
  }
  NvidiaGpus faulty;
  for (const NvidiaGpu& gpu : driver.gpus) {
    if (gpu.fault != NvidiaFault::kNone && !is_missing_by_pci(out, gpu)) faulty.push_back(&gpu);
  }
  // The same fault in every GPU has one cause, in the driver or the board.
  const auto is_like_first = [&](const NvidiaGpu* gpu) { return gpu->fault == faulty.front()->fault; };
  if (faulty.size() > 1 && faulty.size() == driver.gpus.size() && std::ranges::all_of(faulty, is_like_first))
    return give_nvidia_advice(out, "missing-device", about_nvidia(out, faulty),
                              sources::advice_for(faulty.front()->fault));
  for (const NvidiaGpu* const gpu : faulty)
    give_nvidia_advice(out, "missing-device", about_nvidia(out, *gpu), sources::advice_for(gpu->fault));
}

void judge_recovery_actions(Findings& out, const NvidiaGpus& gpus) {
  NvidiaGpus to_reboot;
  for (const NvidiaGpu* const gpu : gpus) {
    const unsigned action = gpu->recovery_action.value_or(nvml::kNoAction);
    if (action == nvml::kRebootNode) {
      to_reboot.push_back(gpu);
    } else if (action != nvml::kNoAction && !gpu->memory.awaits_reset()) {
      // A repair of memory that waits for the reset is reported by the check of memory.
      give_nvidia_advice(out, "gpu-reset", about_nvidia(out, *gpu), sources::advice_for_recovery(action));
    }
  }
  // When one GPU is lost, the driver asks for a reboot on behalf of all the others.
  const bool is_for_a_lost_gpu = to_reboot.size() == gpus.size() && lacks_an_nvidia_gpu(out);
  if (!to_reboot.empty() && !is_for_a_lost_gpu)
    give_nvidia_advice(out, "gpu-reset", about_nvidia(out, to_reboot), sources::advice_for_recovery(nvml::kRebootNode));
}

}  // namespace

void check_nvidia_state(Findings& out) {
  const NvidiaGpus gpus = working_nvidia_gpus(out);
  if (out.node.nvidia) judge_nvidia_faults(out, *out.node.nvidia);
  judge_recovery_actions(out, gpus);
}

}  // namespace rackgauge::node
