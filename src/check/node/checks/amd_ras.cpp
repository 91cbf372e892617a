// AMD GPUs' memory errors and bad pages.
#include <fmt/format.h>

#include "check/node/checks/amd_gpus.h"
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

// Corrected errors harm no data. Cloud operators' health checks drain a node only at about this count.
constexpr uint64_t kManyCorrectedAmdErrors = 20'000'000;

// "2 in umc and 1 in gfx", of the blocks with at least that many errors.
std::string ras_blocks_text(const Counters& counts, uint64_t least = 1) {
  std::vector<std::string> parts;
  for (const auto& [block, count] : counts) {
    if (count >= least) parts.push_back(fmt::format("{} in {}", count, block));
  }
  return fmt::format("{}", fmt::join(parts, " and "));
}

// The counts start when the driver loads, so an uncorrected error is of this boot, and is no lifetime figure.
bool blame_amd_ras(Findings& out, const AmdGpu& gpu) {
  const AmdRas& ras = *gpu.ras;
  std::vector<std::string> evidence;
  if (const std::string blocks = ras_blocks_text(ras.uncorrected); !blocks.empty())
    evidence.push_back("uncorrected errors since the driver loaded: " + blocks);
  if (ras.failed_pages > 0U)
    evidence.push_back(counted(*ras.failed_pages, "bad page") + " that the driver could not retire");
  if (ras.pending_pages > 0U)
    evidence.push_back(counted(*ras.pending_pages, "bad page") + " still in use, and waiting to be retired");
  if (evidence.empty()) return false;
  const bool is_only_xgmi = ras.failed_pages.value_or(0) == 0 && ras.pending_pages.value_or(0) == 0 &&
                            std::ranges::all_of(ras.uncorrected, [](const auto& block) {
                              return block.second == 0 || block.first == "xgmi_wafl";
                            });
  out.error(
      is_only_xgmi ? "xgmi" : "gpu-memory", out.function(gpu.pci), fmt::format("{}", fmt::join(evidence, "; ")),
      ras.failed_pages > 0U ? "reboot the node, and replace the GPU if the pages are still not retired"
      : is_only_xgmi
          ? "reboot the node; if the errors recur, reseat the GPU or its bridge"
          : "stop the GPU's jobs and reboot the node, which retires bad pages; if the errors recur, replace the GPU");
  return true;
}

void warn_of_amd_ras(Findings& out, const AmdGpu& gpu) {
  const AmdRas& ras = *gpu.ras;
  std::vector<std::string> evidence;
  if (const std::string blocks = ras_blocks_text(ras.deferred); !blocks.empty())
    evidence.push_back("uncorrectable errors that no program has read: " + blocks);
  if (const std::string blocks = ras_blocks_text(ras.corrected, kManyCorrectedAmdErrors); !blocks.empty())
    evidence.push_back("corrected errors since the driver loaded: " + blocks);
  const AmdGpu* const before = earlier_amd_gpu(out, gpu);
  if (before != nullptr && before->ras && before->ras->retired_pages && ras.retired_pages > before->ras->retired_pages)
    evidence.push_back(counted(*ras.retired_pages - *before->ras->retired_pages, "page") +
                       " retired since the baseline");
  if (!evidence.empty())
    out.warning("gpu-memory", out.function(gpu.pci), fmt::format("{}", fmt::join(evidence, "; ")),
                "no data was corrupted; if the count keeps rising, replace the GPU");
}

}  // namespace

void check_amd_ras(Findings& out) {
  has_amd_figures(
      out, [](const AmdGpu& gpu) { return gpu.ras.has_value(); }, "ECC errors");
  for (const AmdGpu& gpu : out.node.amd_gpus) {
    const auto has_ras_in = [&](const Inventory& node) {
      return std::ranges::any_of(
          node.amd_gpus, [&](const AmdGpu& other) { return other.ras && is_like_amd_gpu(out.node, gpu, node, other); });
    };
    if (gpu.ras) {
      if (!blame_amd_ras(out, gpu)) warn_of_amd_ras(out, gpu);
    } else if (!out.has_unread && (has_ras_in(out.node) || (out.baseline != nullptr && has_ras_in(*out.baseline)))) {
      out.undecided(
          "gpu-memory", out.function(gpu.pci),
          "RAS is off, so memory errors would go unreported; similar GPUs here or in the baseline have RAS on",
          "turn the GPU's ECC on, and load amdgpu without ras_enable=0; dmesg says why RAS did not start");
    }
  }
}

}  // namespace rackgauge::node
