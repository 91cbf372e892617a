// AMD GPUs that are slowed by heat, or by the board's PROCHOT signal. Running at the power limit is no fault.
#include <fmt/format.h>

#include "check/node/checks/amd_gpus.h"
#include "check/node/registry.h"
#include "inventory/amdgpu_metrics.h"

namespace rackgauge::node {
namespace {

// Shares of the time. A healthy GPU may touch its limit for a moment as a load begins.
constexpr double kAmdThrottlingToMention = 0.01;
constexpr double kAmdThrottlingToBlame = 0.1;
constexpr const char* kAmdCoolingRemedy =
    "check the GPU's cooling: fans or coolant, inlet temperature and heat sink; for prochot, also the power supplies";

struct WorstThrottler {
  std::string name;
  double share = 0;
};

// From the firmware's start, or from `before`.
WorstThrottler worst_throttler_since(const AmdThrottling& now, const AmdThrottling& before) {
  WorstThrottler worst;
  if (!now.ticks || !before.ticks || *now.ticks <= *before.ticks) return worst;
  const uint64_t ticks = *now.ticks - *before.ticks;
  for (const auto& [name, count] : now.throttled_ticks) {
    const auto earlier = before.throttled_ticks.find(name);
    if (name == inventory::kAmdgpuPowerThrottler || (before.ticks != 0U && earlier == before.throttled_ticks.end()))
      continue;
    const uint64_t start = before.ticks == 0U ? 0 : earlier->second;
    const double share =
        count > start ? std::min(1.0, static_cast<double>(count - start) / static_cast<double>(ticks)) : 0;
    if (share > worst.share) worst = {name, share};
  }
  return worst;
}

void judge_amd_throttling(Findings& out, const AmdGpu& gpu) {
  const AmdThrottling& now = *gpu.throttling;
  WorstThrottler worst;
  const char* when = "during the check";
  for (const auto& [name, share] : now.shares_now) {
    if (share > worst.share) worst = {name, share};
  }
  const AmdGpu* const before = earlier_amd_gpu(out, gpu);
  // The counts start again with the node, and wrap after 49 days.
  const bool has_history = before != nullptr && before->throttling && before->throttling->ticks &&
                           now.ticks >= before->throttling->ticks &&
                           out.earlier->identity.boot_id == out.node.identity.boot_id;
  if (has_history) {
    if (WorstThrottler since = worst_throttler_since(now, *before->throttling); since.share > worst.share) {
      worst = std::move(since);
      when = "since the baseline";
    }
  }
  const bool is_fault = worst.share >= kAmdThrottlingToBlame;
  if (worst.share < kAmdThrottlingToMention && !has_history) {
    worst = worst_throttler_since(now, {.ticks = 0});
    when = "since its firmware started, possibly long ago";
  }
  if (worst.share < kAmdThrottlingToMention) return;
  const std::string text = fmt::format("slowed by {} for {:.0f}% of the time {}", worst.name, 100 * worst.share, when);
  if (is_fault) return out.error("throttled", out.function(gpu.pci), text, kAmdCoolingRemedy);
  out.warning("throttled", out.function(gpu.pci), text,
              fmt::format("if the throttling recurs under load, {}", kAmdCoolingRemedy));
}

}  // namespace

void check_amd_throttling(Findings& out) {
  if (!has_amd_figures(
          out, [](const AmdGpu& gpu) { return gpu.throttling.has_value(); }, "throttling"))
    return;
  for (const AmdGpu& gpu : out.node.amd_gpus) {
    if (gpu.throttling) judge_amd_throttling(out, gpu);
  }
}

}  // namespace rackgauge::node
