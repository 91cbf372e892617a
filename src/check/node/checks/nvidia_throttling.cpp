// Finds NVIDIA GPUs that heat, the power supply or a low limit on power holds back. Idling is no fault, and nor is
// running at the limit.
#include "check/node/checks/nvidia.h"
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

struct NvidiaSlowdown {
  const char* reason;
  const char* cause;
  const char* remedy;
};

constexpr const char* kGpuCoolingRemedy = "check the fans, the airflow or coolant, and the heat sink";
// The gravest first. The GPU also sets "hardware" along with either of the first two.
constexpr auto kNvidiaSlowdowns = std::to_array<NvidiaSlowdown>({
    {"power_brake", "the power brake", "check the power supplies, their feeds, and the BMC's log"},
    {"hardware_thermal", "the hardware's thermal protection", kGpuCoolingRemedy},
    {"hardware", "a hardware slowdown", "check the cooling and the power supplies, and see the BMC's log"},
    {"software_thermal", "the driver's thermal protection", kGpuCoolingRemedy},
});

std::string slowdown_counter(std::string_view reason) {
  return fmt::format("the time in seconds under {} slowdown", reason);
}

Counters whole_throttled_seconds(const NvidiaGpu& gpu) {
  Counters counts;
  for (const auto& [reason, seconds] : gpu.throttled_s) {
    if (seconds >= 0 && seconds < 0x1p63) counts[slowdown_counter(reason)] = static_cast<uint64_t>(seconds);
  }
  return counts;
}

void judge_nvidia_slowdowns(Findings& out, const NvidiaGpu& gpu) {
  for (const NvidiaSlowdown& slowdown : kNvidiaSlowdowns) {
    const auto found = gpu.throttled.find(slowdown.reason);
    if (found == gpu.throttled.end() || !found->second) continue;
    const std::string heat = gpu.celsius ? fmt::format(", at {:.0f} C", *gpu.celsius) : "";
    return out.error("throttled", about_nvidia(out, gpu),
                     fmt::format("{} is lowering the GPU's clock{}", slowdown.cause, heat), slowdown.remedy);
  }
  // The hardware at least halves the clock, so 0.1% of the time counts. The driver only trims it, and gets 1%.
  const std::array<CounterRule, 3> rules = {
      {{.name = slowdown_counter("power_brake"), .per_hour = 3.6},
       {.name = slowdown_counter("hardware_thermal"), .per_hour = 3.6},
       {.name = slowdown_counter("software_thermal"), .least = 10, .per_hour = 36, .harmless_total = 60}}};
  judge_nvidia_counters(out, gpu, "throttled", rules, whole_throttled_seconds,
                        "check the cooling and the power supplies");
}

void judge_nvidia_power_limit(Findings& out, const NvidiaGpus& gpus, const NvidiaGpu& gpu) {
  constexpr double kSameLimit = 0.99;
  constexpr double kHarmfulLimit = 0.9;
  constexpr const char* kRemedy =
      "see 'nvidia-smi -q -d POWER' and the BMC, and set the limit with 'nvidia-smi --power-limit'";
  if (!gpu.power_limit_watts) return;
  const double limit = *gpu.power_limit_watts;
  const auto highest_of = [](const NvidiaGpus& some) {
    double highest = 0;
    for (const NvidiaGpu* const one : some) highest = std::max(highest, one->power_limit_watts.value_or(0));
    return highest;
  };
  const NvidiaGpus like = like_gpus(gpus, gpu);
  const auto far_above = static_cast<size_t>(std::ranges::count_if(
      like, [&](const NvidiaGpu* other) { return limit < kHarmfulLimit * other->power_limit_watts.value_or(0); }));
  const bool is_unlike = limit < kSameLimit * highest_of(like);
  const double usual = highest_of(is_unlike ? like : like_gpus_in_baseline(out, gpu));
  if (!(limit < kSameLimit * usual)) return;
  const std::string text = fmt::format("its power is limited to {:.0f} W, compared with {:.0f} W {}", limit, usual,
                                       is_unlike ? "on a similar GPU" : "in the baseline");
  // A job waits for its slowest GPU. Where most are low, that is more likely a site's or a job's choice.
  if (2 * far_above > like.size()) return out.error("throttled", about_nvidia(out, gpu), text, kRemedy);
  out.warning("throttled", about_nvidia(out, gpu), text, kRemedy);
}

}  // namespace

void check_nvidia_throttling(Findings& out) {
  const NvidiaGpus gpus = working_nvidia_gpus(out);
  if (gpus.empty()) return;
  if (out.node.identity.is_portable) return out.absent("a laptop's GPU is designed to throttle");
  const auto says_nothing = [](const NvidiaGpu* gpu) { return gpu->throttled.empty() && !gpu->power_limit_watts; };
  if (std::ranges::all_of(gpus, says_nothing)) out.absent("no NVIDIA GPU reports its throttle reasons");
  for (const NvidiaGpu* const gpu : gpus) {
    judge_nvidia_slowdowns(out, *gpu);
    judge_nvidia_power_limit(out, gpus, *gpu);
  }
}

}  // namespace rackgauge::node
