// Judges each PCIe link between a GPU or an adapter and the root: by what both of its ends can do, by the links of like
// devices, and by the baseline. Other links do not matter, and many are slow by design.
#include <fmt/format.h>

#include <set>

#include "check/node/registry.h"
#include "check/node/topology.h"

namespace rackgauge::node {
namespace {

constexpr const char* kLinkCode = "pcie-link";
constexpr const char* kRetrainRemedy =
    "power-cycle the node; if the link still trains low, reseat the card and its riser or cable, and check the slot's "
    "speed and bifurcation in the BIOS";
// An idle GPU lowers its link to the first or second generation.
constexpr double kFastestIdleLink = 5;
constexpr double kBusyRatio = 0.25;

bool is_busy(const Inventory& node, const std::string& address, double most_gt_per_s) {
  std::optional<double> busy;
  if (const auto amd = std::ranges::find(node.amd_gpus, address, &AmdGpu::pci); amd != node.amd_gpus.end())
    busy = amd->busy_ratio;
  for (const NvidiaGpu& gpu : node.nvidia ? std::span(node.nvidia->gpus) : std::span<const NvidiaGpu>()) {
    if (gpu.pci != address) continue;
    // NVML is asked after sysfs, and a job may have started in between.
    if (gpu.link_generation >= pcie_generation(most_gt_per_s)) return false;
    busy = gpu.busy_ratio;
  }
  return busy >= kBusyRatio;
}

// What the narrowest link between a device and the root can do. A guest sees only its device's own link truly.
LinkMode most_of_path(const Inventory& node, const PciFunction& device) {
  if (!node.identity.hypervisor.empty())
    return {device.role == PciRole::kGpu ? device.most.gt_per_s : device.link.gt_per_s, device.link.lanes};
  LinkMode narrowest;
  for (const PcieLink& link : links_above(node, device)) {
    if (!link.most().is_known()) return {};
    if (!narrowest.is_known() || link.most().gigabits() < narrowest.gigabits()) narrowest = link.most();
  }
  return narrowest;
}

// An adapter's board, and whether it is a rail. One chip also serves storage, or manages NVSwitches, from a lesser
// slot.
std::pair<std::string, bool> use_of(const Inventory& node, const PciFunction& device) {
  const auto adapter = std::ranges::find(node.adapters, device.pci, &Adapter::pci);
  if (adapter == node.adapters.end()) return {};
  return {adapter->board_id, is_rail_adapter(node, *adapter)};
}

class LinkJudge {
 public:
  explicit LinkJudge(Findings& out) : out_(out), node_(out.node) {}

  // Returns whether anything is known of its links.
  bool judge(const PciFunction& device) {
    const std::vector<const PciFunction*> branch = branch_of(node_, device);
    if (!std::ranges::all_of(branch, &PciFunction::answers)) return false;
    if (device.is_suspended) {
      out_.note("idle-link", out_.function(device.pci), "the device is suspended, so its link was not read",
                kUnderLoad);
      return false;
    }
    bool is_healthy = true;
    if (node_.identity.hypervisor.empty()) {
      for (const PcieLink& link : links_above(node_, device)) is_healthy &= judge_link(link, device);
    }
    if (is_healthy && judge_by_nvml(device)) judge_path(device);
    return most_of_path(node_, device).is_known();
  }

 private:
  static constexpr const char* kUnderLoad = "to check the link, run the check again while the GPU runs a job";

  About about_link(const PcieLink& link) const {
    const About end = out_.function(link.device->pci);
    const bool is_uplink = link.device->role == PciRole::kBridge;
    return About{is_uplink ? "PCIe switch " + link.device->pci : end.label, end.subjects}
        .affecting(devices_under(node_, *link.port))
        .with({link.port->pci});
  }

  // Returns false if it is blamed.
  bool judge_link(const PcieLink& link, const PciFunction& device) {
    if (blamed_ports_.contains(link.port->pci)) return false;
    const LinkMode mode = link.mode();
    const LinkMode most = link.most();
    if (!mode.is_known() || !most.is_known()) return judge_unknown_link(link, device);
    const bool is_narrow = mode.lanes < most.lanes;
    if (!is_narrow && mode.gt_per_s >= most.gt_per_s)
      return link.device != &device || device.link.is_known() || judge_unknown_link(link, device);

    const std::string text = fmt::format("its link to port {} runs at {}, but both ends support {}", link.port->pci,
                                         link_words(mode), link_words(most));
    // AMD's cards have a switch of their own, whose uplink is the one in the slot.
    const bool is_gpus_own = device.role == PciRole::kGpu && link.device->vendor() == device.vendor();
    const bool is_at_rest = mode.gt_per_s <= kFastestIdleLink;
    // Laptops wire fewer lanes than their ports claim, and a desktop's Radeon drops to one lane at rest.
    const bool may_be_narrow = node_.identity.is_portable || (device.vendor() == kAmdVendor && node_.gpus.size() == 1 &&
                                                              is_at_rest && mode.lanes == 1U);
    if (is_gpus_own && (!is_narrow || may_be_narrow) &&
        (node_.identity.is_portable || !is_busy(node_, device.pci, most.gt_per_s.value_or(0)))) {
      if (is_at_rest || node_.identity.is_portable) {
        out_.note("idle-link", out_.function(device.pci),
                  fmt::format("the link runs at {} instead of {}, which is normal for an idle GPU", link_words(mode),
                              link_words(most)),
                  kUnderLoad);
      } else {
        out_.undecided(kLinkCode, about_link(link), text + "; an idle GPU slows its link, but usually to Gen1 or Gen2",
                       kUnderLoad);
      }
      return true;
    }
    blamed_ports_.insert(link.port->pci);
    out_.error(kLinkCode, about_link(link), text, kRetrainRemedy);
    return false;
  }

  bool judge_unknown_link(const PcieLink& link, const PciFunction& device) {
    const bool like_ones_are_known = std::ranges::any_of(node_.pci, [&](const PciFunction& other) {
      return model_of(other) == model_of(device) && most_of_path(node_, other).is_known() && other.link.is_known() &&
             &other != &device;
    });
    if (!like_ones_are_known || out_.has_unread) return true;
    blamed_ports_.insert(link.port->pci);
    if (!link.mode().lanes && (link.port->link.lanes == 0U || link.device->link.lanes == 0U)) {
      out_.error(kLinkCode, about_link(link), fmt::format("its link to port {} has no lanes", link.port->pci),
                 kRetrainRemedy);
    } else {
      out_.undecided(
          kLinkCode, about_link(link),
          fmt::format("its link to port {} reports no speed or width, while similar links do", link.port->pci),
          "see 'lspci -vv -s " + link.device->pci + "' and dmesg");
    }
    return false;
  }

  // Returns false if it is blamed. A hypervisor may make up what sysfs shows, while NVML asks the GPU.
  bool judge_by_nvml(const PciFunction& device) {
    if (!node_.nvidia || node_.identity.is_portable) return true;
    const auto gpu = std::ranges::find(node_.nvidia->gpus, device.pci, &NvidiaGpu::pci);
    if (gpu == node_.nvidia->gpus.end() || gpu->link_lanes.value_or(0) == 0) return true;
    const unsigned lanes = gpu->link_lanes.value_or(0);
    const auto is_wider = [&](const NvidiaGpu& other) { return other.model == gpu->model && other.link_lanes > lanes; };
    if (device.link.lanes == lanes || std::ranges::none_of(node_.nvidia->gpus, is_wider)) return true;
    out_.error(kLinkCode, out_.function(device.pci),
               fmt::format("NVML reports {} for its link, and more for a similar GPU", counted(lanes, "lane")),
               kRetrainRemedy);
    return false;
  }

  // Every link runs at what it can, but the device may be in a lesser slot.
  void judge_path(const PciFunction& device) {
    const LinkMode own = most_of_path(node_, device);
    if (!own.is_known() || !judged_cards_.insert(card_of(device)).second) return;
    const bool is_guest = !node_.identity.hypervisor.empty();
    const char* const remedy =
        is_guest ? "have the machine's host checked, or ask for another machine"
                 : "check which slot the card is in, and that slot's speed and bifurcation in the BIOS";
    const About about = out_.function(device.pci);
    const std::string text =
        (is_guest ? "its link has only " : "its path to the root complex supports only ") + link_words(own);
    const PciFunction* const before = out_.baseline == nullptr ? nullptr : out_.baseline->function(device.pci);
    const LinkMode earlier =
        before == nullptr || before->id != device.id ? LinkMode() : most_of_path(*out_.baseline, *before);
    if (earlier.gigabits() > own.gigabits())
      return out_.error(kLinkCode, about, fmt::format("{}, but {} in the baseline", text, link_words(earlier)), remedy);

    const auto [board, is_rail] = use_of(node_, device);
    size_t peers = 0;
    size_t better_peers = 0;
    size_t better = 0;
    LinkMode best = own;
    for (const PciFunction& other : node_.pci) {
      if (model_of(other) != model_of(device)) continue;
      const auto [their_board, is_a_rail_too] = use_of(node_, other);
      const bool is_peer = is_rail == is_a_rail_too && (is_rail || board == their_board);
      if (!is_peer && board != their_board) continue;
      const LinkMode theirs = most_of_path(node_, other);
      peers += is_peer ? 1 : 0;
      if (theirs.gigabits() <= own.gigabits()) continue;
      ++better;
      better_peers += is_peer ? 1 : 0;
      if (theirs.gigabits() > best.gigabits()) best = theirs;
    }
    const std::string unlike =
        fmt::format("{0}, but {2} for {1} of the same model", text, counted(better, "other"), link_words(best));
    if (2 * better_peers > peers || (better_peers > 0 && is_guest)) return out_.error(kLinkCode, about, unlike, remedy);
    if (earlier.is_known()) return;
    if (better > 0) return out_.warning(kLinkCode, about, unlike, remedy);
    for (const Adapter& adapter : node_.adapters) {
      if (adapter.pci == device.pci && static_cast<double>(adapter.bits_per_s()) > own.gigabits() * 1e9) {
        return out_.warning(kLinkCode, about, fmt::format("{}, which is less than its port's rate", text), remedy);
      }
    }
  }

  Findings& out_;
  const Inventory& node_;
  std::set<std::string> blamed_ports_;
  std::set<std::string> judged_cards_;
};

}  // namespace

void check_pcie_links(Findings& out) {
  LinkJudge judge(out);
  bool any_is_known = false;
  for (const PciFunction& function : out.node.pci) {
    if (function.role == PciRole::kGpu || function.role == PciRole::kAdapter) any_is_known |= judge.judge(function);
  }
  if (!any_is_known) out.absent("no GPU or fast adapter shows a PCIe link");
}

}  // namespace rackgauge::node
