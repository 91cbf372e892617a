#include "check/node/checks/nvidia.h"

namespace rackgauge::node {
namespace {

NvidiaGpus working_gpus_of(const Inventory& node) {
  NvidiaGpus gpus;
  if (!node.nvidia) return gpus;
  for (const NvidiaGpu& gpu : node.nvidia->gpus) {
    const PciFunction* const function = node.function(gpu.pci);
    if (gpu.fault == NvidiaFault::kNone && (function == nullptr || function->answers)) gpus.push_back(&gpu);
  }
  return gpus;
}

}  // namespace

NvidiaGpus working_nvidia_gpus(Findings& out) {
  NvidiaGpus gpus = working_gpus_of(out.node);
  const bool is_asleep = std::ranges::any_of(
      out.node.pci, [](const PciFunction& function) { return function.driver == "nvidia" && function.is_suspended; });
  if (gpus.empty())
    out.absent(is_asleep ? "the NVIDIA GPU is suspended, and the check does not wake it" : "no NVIDIA GPU is running");
  return gpus;
}

bool lacks_an_nvidia_gpu(const Findings& out) {
  const size_t working = working_gpus_of(out.node).size();
  const auto in_tree = [](const Inventory& node) {
    return static_cast<size_t>(std::ranges::count_if(node.pci, [](const PciFunction& function) {
      return function.role == PciRole::kGpu && function.vendor() == kNvidiaVendor;
    }));
  };
  if (!out.node.nvidia) return false;
  const bool has_silent = std::ranges::any_of(
      out.node.pci, [](const PciFunction& function) { return function.role == PciRole::kGpu && !function.answers; });
  return has_silent || working < out.node.nvidia->gpus.size() || !out.node.nvidia->suspects.empty() ||
         (out.baseline != nullptr && in_tree(out.node) < in_tree(*out.baseline));
}

NvidiaGpus like_gpus(const NvidiaGpus& gpus, const NvidiaGpu& gpu) {
  NvidiaGpus like = gpus;
  std::erase_if(like, [&](const NvidiaGpu* other) { return other == &gpu || other->model != gpu.model; });
  return like;
}

NvidiaGpus like_gpus_in_baseline(const Findings& out, const NvidiaGpu& gpu) {
  if (out.baseline == nullptr) return {};
  NvidiaGpus like = like_gpus(working_gpus_of(*out.baseline), gpu);
  // The one in the same slot says most.
  const auto twin = std::ranges::find(like, gpu.pci, &NvidiaGpu::pci);
  return twin == like.end() ? like : NvidiaGpus{*twin};
}

const NvidiaGpu* same_gpu_earlier(const Findings& out, const NvidiaGpu& gpu) {
  if (out.earlier == nullptr) return nullptr;
  for (const NvidiaGpu* const before : working_gpus_of(*out.earlier)) {
    if (before->uuid == gpu.uuid && (!gpu.uuid.empty() || before->pci == gpu.pci)) return before;
  }
  return nullptr;
}

About about_nvidia(const Findings& out, const NvidiaGpu& gpu) {
  if (!gpu.pci.empty()) return {"GPU " + gpu.pci, {gpu.pci}};
  return {fmt::format("NVML's GPU {}", gpu.index.value_or(0)), out.host().subjects};
}

About about_nvidia(const Findings& out, const NvidiaGpus& gpus) {
  constexpr size_t kMostToName = 2;
  About all;
  for (const NvidiaGpu* const gpu : gpus) {
    const About one = about_nvidia(out, *gpu);
    all = all.with(one.subjects);
    all.label += (all.label.empty() ? "" : " and ") + one.label;
  }
  if (gpus.size() > kMostToName) all.label = counted(gpus.size(), "GPU");
  return all;
}

void judge_nvidia_counters(Findings& out, const NvidiaGpu& gpu, std::string code, std::span<const CounterRule> rules,
                           Counters (*counters_of)(const NvidiaGpu&), std::string remedy) {
  const NvidiaGpu* const earlier = same_gpu_earlier(out, gpu);
  const Counters before = earlier == nullptr ? Counters() : counters_of(*earlier);
  out.counters(std::move(code), about_nvidia(out, gpu), rules, counters_of(gpu), earlier == nullptr ? nullptr : &before,
               std::move(remedy));
}

}  // namespace rackgauge::node
