// The XGMI links between AMD GPUs: how many are up, and their width and rate.
#include <fmt/format.h>

#include "check/node/checks/amd_gpus.h"
#include "check/node/registry.h"

namespace rackgauge::node {
namespace {

constexpr const char* kXgmiRemedy =
    "power-cycle the node; if that does not help, reseat the GPU or its bridge, or replace the baseboard";

struct XgmiShortfall {
  const AmdGpu* gpu;
  uint64_t lost_links = 0;
  std::string evidence;
};

using XgmiFigure = std::optional<uint64_t> AmdXgmi::*;

// The baseline's GPU in the same place, if it is of the same model.
const AmdGpu* xgmi_counterpart(const Findings& out, const AmdGpu& gpu) {
  const AmdGpu* const other = amd_gpu_at(out.baseline, gpu.pci);
  return other != nullptr && is_like_amd_gpu(out.node, gpu, *out.baseline, *other) ? other : nullptr;
}

// The best of like GPUs, here and in the baseline, and where that is.
std::pair<uint64_t, const char*> best_xgmi_figure(const Findings& out, const AmdGpu& gpu, XgmiFigure figure) {
  std::pair<uint64_t, const char*> best = {0, ""};
  for (const Inventory* node : {&out.node, out.baseline}) {
    if (node == nullptr) continue;
    for (const AmdGpu& other : node->amd_gpus) {
      if (other.xgmi.*figure > best.first && is_like_amd_gpu(out.node, gpu, *node, other))
        best = {*(other.xgmi.*figure), node == &out.node ? "similar GPUs have" : "the baseline has"};
    }
  }
  return best;
}

std::optional<XgmiShortfall> lost_xgmi_links(const Findings& out, const AmdGpu& gpu) {
  const AmdXgmi& xgmi = gpu.xgmi;
  const auto [most_up, whose] = best_xgmi_figure(out, gpu, &AmdXgmi::links_up);
  // Cards without a bridge have no link up, and never had.
  if (!xgmi.links_down.empty() && (most_up > 0 || xgmi.links_found > 0U)) {
    const bool is_one = xgmi.links_down.size() == 1;
    return {{&gpu, xgmi.links_down.size(),
             fmt::format("{} {} {} down", is_one ? "link" : "links", fmt::join(xgmi.links_down, ", "),
                         is_one ? "is" : "are")}};
  }
  // A GPU that gives no state for any link, where like ones do, has them all disabled.
  const bool gives_states = xgmi.links_up || std::ranges::any_of(out.node.amd_gpus, [&](const AmdGpu& other) {
                              return other.xgmi.links_up && other.metrics_revision == gpu.metrics_revision;
                            });
  if (const uint64_t up = xgmi.links_up.value_or(0); gives_states && up < most_up)
    return {{&gpu, most_up - up, fmt::format("{} up, but {} {}", counted(up, "link"), whose, most_up)}};
  // The dies of an MI250 differ in their number of links, so only the baseline can say how many to expect.
  const AmdGpu* const other = xgmi_counterpart(out, gpu);
  if (const uint64_t found = xgmi.links_found.value_or(0);
      other != nullptr && !out.has_unread && other->xgmi.links_found > found) {
    return {{&gpu, *other->xgmi.links_found - found,
             fmt::format("the driver found {}, but the baseline has {}", counted(found, "link"),
                         *other->xgmi.links_found)}};
  }
  return std::nullopt;
}

// A link has two ends, and the driver does not say which they are. So all that lost links share one finding.
void blame_lost_xgmi_links(Findings& out, std::vector<XgmiShortfall> shortfalls) {
  if (shortfalls.empty()) return;
  std::ranges::stable_sort(shortfalls, std::greater(), &XgmiShortfall::lost_links);
  About about;
  std::vector<std::string> evidence;
  for (const XgmiShortfall& one : shortfalls) {
    about = about.with({one.gpu->pci});
    evidence.push_back(fmt::format("on {}, {}", one.gpu->pci, one.evidence));
  }
  // One GPU explains it all if each of the others lacks just its link to that one.
  const XgmiShortfall& worst = shortfalls.front();
  const size_t others = shortfalls.size() - 1;
  if (others > 0 && (others == 1 || shortfalls[1].lost_links > 1 || worst.lost_links < others))
    return out.error("xgmi", about, fmt::format("XGMI links are missing: {}", fmt::join(evidence, "; ")), kXgmiRemedy);
  out.error("xgmi", out.function(worst.gpu->pci).with(about.subjects),
            fmt::format("XGMI links are missing: {}{}", worst.evidence,
                        others == 0 ? "" : fmt::format("; {} other GPUs each lack one link", others)),
            kXgmiRemedy);
}

void judge_xgmi_mode(Findings& out, const AmdGpu& gpu) {
  std::vector<std::string> evidence;
  for (const auto& [figure, unit] : {std::pair(&AmdXgmi::lanes, "lanes"), {&AmdXgmi::gbit_per_s, "Gbit/s per lane"}}) {
    const auto [best, whose] = best_xgmi_figure(out, gpu, figure);
    if (const std::optional<uint64_t> ours = gpu.xgmi.*figure; ours && *ours < best)
      evidence.push_back(fmt::format("{} {}, but {} {}", *ours, unit, whose, best));
  }
  if (!evidence.empty())
    out.error("xgmi", out.function(gpu.pci), fmt::format("XGMI runs with {}", fmt::join(evidence, ", and ")),
              kXgmiRemedy);
}

}  // namespace

void check_amd_xgmi(Findings& out) {
  has_amd_figures(
      out, [](const AmdGpu& gpu) { return gpu.xgmi.lanes || gpu.xgmi.links_up > 0U || gpu.xgmi.links_found > 0U; },
      "an XGMI link");
  std::vector<XgmiShortfall> shortfalls;
  for (const AmdGpu& gpu : out.node.amd_gpus) {
    if (std::optional<XgmiShortfall> shortfall = lost_xgmi_links(out, gpu)) {
      shortfalls.push_back(std::move(*shortfall));
    } else {
      judge_xgmi_mode(out, gpu);
    }
  }
  const bool is_settled = !shortfalls.empty();
  blame_lost_xgmi_links(out, std::move(shortfalls));
  if (is_settled || out.node.amd_gpus.size() < 2) return;
  for (const AmdGpu& gpu : out.node.amd_gpus) {
    if (const AmdGpu* const other = xgmi_counterpart(out, gpu);
        !gpu.xgmi.links_down.empty() && (other == nullptr || other->xgmi.links_up != 0U)) {
      out.undecided(
          "xgmi", out.function(gpu.pci), "no XGMI link is up, which is normal only for cards without a bridge",
          "if the GPUs should be linked, power-cycle the node; if not, give a good node's result as --baseline");
    }
  }
}

}  // namespace rackgauge::node
