// What the checks of NVIDIA's GPUs share.
#pragma once

#include "check/node/findings.h"

namespace rackgauge::node {

using NvidiaGpus = std::vector<const NvidiaGpu*>;

// The GPUs that NVML could read and that are not missing. If there is none, the check is marked as absent.
NvidiaGpus working_nvidia_gpus(Findings& out);
// Whether some GPU is lost, unlisted or off the bus, which its neighbours then feel too.
bool lacks_an_nvidia_gpu(const Findings& out);

// The working GPUs of that model in the baseline. Without a baseline there is none.
NvidiaGpus like_gpus_in_baseline(const Findings& out, const NvidiaGpu& gpu);
// The others of that model among `gpus`.
NvidiaGpus like_gpus(const NvidiaGpus& gpus, const NvidiaGpu& gpu);
// That very GPU in this node's earlier result, or null.
const NvidiaGpu* same_gpu_earlier(const Findings& out, const NvidiaGpu& gpu);

About about_nvidia(const Findings& out, const NvidiaGpu& gpu);
// For one cause that several GPUs share.
About about_nvidia(const Findings& out, const NvidiaGpus& gpus);

// Findings::counters, on the counts that `counters_of` takes from the GPU now and earlier.
void judge_nvidia_counters(Findings& out, const NvidiaGpu& gpu, std::string code, std::span<const CounterRule> rules,
                           Counters (*counters_of)(const NvidiaGpu&), std::string remedy);

}  // namespace rackgauge::node
