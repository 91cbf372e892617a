// Judges NVLink: links that are down, their error counters, and the GPUs' registration with the fabric manager.
//
// NVML does not say how many links should be up. A PCIe card without a bridge has none, and one with bridges may use
// 12 of its 18. So the evidence is like GPUs, the baseline, and NVSwitches in the PCI tree, which take every link.
#include <fmt/format.h>

#include "check/node/checks/nvidia.h"
#include "check/node/registry.h"
#include "sources/nvml.h"

namespace rackgauge::node {
namespace {

constexpr const char* kNvLinkCode = "nvlink";
constexpr const char* kNvLinkRemedy =
    "reset the GPUs or power-cycle the node; if that does not help, reseat the GPU or its bridge, or replace it";
constexpr const char* kFabricManagerRemedy =
    "see 'systemctl status nvidia-fabricmanager' and its log; the fabric manager's version must match the driver's";

size_t nvlinks_up(const NvidiaGpu& gpu) { return std::ranges::count(gpu.nvlinks, true, &NvLink::is_up); }

size_t most_nvlinks_up(const NvidiaGpus& gpus) {
  size_t most = 0;
  for (const NvidiaGpu* const gpu : gpus) most = std::max(most, nvlinks_up(*gpu));
  return most;
}

size_t working_nvswitches(const Inventory& node) {
  return std::ranges::count_if(
      node.pci, [](const PciFunction& function) { return function.role == PciRole::kNvSwitch && function.answers; });
}

Counters nvlink_error_counts(const NvidiaGpu& gpu) {
  Counters counts;
  for (const NvLink& link : gpu.nvlinks) {
    for (const auto& [type, count] : link.errors) counts[fmt::format("{} of NVLink {}", type, link.number)] = count;
  }
  return counts;
}

class NvLinkJudge {
 public:
  NvLinkJudge(Findings& out, NvidiaGpus gpus, bool are_all_ends_there)
      : out_(out),
        gpus_(std::move(gpus)),
        are_all_ends_there_(are_all_ends_there),
        nvswitches_(std::ranges::count(out.node.pci, PciRole::kNvSwitch, &PciFunction::role)),
        has_fabric_(std::ranges::any_of(gpus_, [](const NvidiaGpu* gpu) { return gpu->fabric.has_value(); })) {}

  void run() {
    // An NVSwitch that is gone takes links from every GPU, and is reported as a missing device.
    const size_t expected = std::max(nvswitches_, out_.baseline == nullptr ? 0 : working_nvswitches(*out_.baseline));
    if (working_nvswitches(out_.node) < expected) return;
    judge_absent_fabric_manager();
    is_switched() ? judge_links_to_switches() : judge_direct_links();
    for (const NvidiaGpu* const gpu : gpus_) {
      if (!is_blamed(gpu)) judge_fabric(*gpu);
      if (!is_blamed(gpu)) judge_errors(*gpu);
    }
    if (out_.drafts().empty() && !has_fabric_ && most_nvlinks_up(gpus_) == 0) out_.absent("no GPU uses NVLink");
  }

 private:
  // The NVSwitches of Blackwell's servers and racks are not on PCI, nor are those of a guest's host.
  bool is_switched() const { return nvswitches_ > 0 || has_fabric_; }
  bool is_blamed(const NvidiaGpu* gpu) const { return std::ranges::count(blamed_, gpu) > 0; }

  void blame(const NvidiaGpus& gpus, std::string text, std::string remedy) {
    blamed_.insert(blamed_.end(), gpus.begin(), gpus.end());
    out_.error(kNvLinkCode, about_nvidia(out_, gpus), std::move(text), std::move(remedy));
  }

  // How many links should be up, and what says so.
  std::pair<size_t, std::string_view> expectation(const NvidiaGpu& gpu) const {
    std::pair<size_t, std::string_view> most{most_nvlinks_up(like_gpus(gpus_, gpu)), "similar GPUs have"};
    if (const size_t before = most_nvlinks_up(like_gpus_in_baseline(out_, gpu)); before > most.first)
      most = {before, "the baseline has"};
    // The A800 and H800 are made with some of their links off.
    if (nvswitches_ > 0 && gpu.model.find("800") == std::string::npos && gpu.nvlinks.size() > most.first)
      most = {gpu.nvlinks.size(), "with NVSwitches it should have"};
    return most;
  }

  NvidiaGpus short_of_links() const {
    NvidiaGpus found = gpus_;
    std::erase_if(found, [&](const NvidiaGpu* gpu) {
      // A link whose query failed is not known to be down.
      const auto down = static_cast<size_t>(std::ranges::count(gpu->nvlinks, false, &NvLink::is_up));
      return is_blamed(gpu) || nvlinks_up(*gpu) >= expectation(*gpu).first || (out_.has_unread && down == 0);
    });
    return found;
  }

  std::string shortfall(const NvidiaGpu& gpu) const {
    std::vector<unsigned> down;
    for (const NvLink& link : gpu.nvlinks) {
      if (!link.is_up) down.push_back(link.number);
    }
    const auto [expected, evidence] = expectation(gpu);
    const size_t up = nvlinks_up(gpu);
    return fmt::format("{} up, but {} {}{}", counted(up, "NVLink"), evidence, expected,
                       up == 0 || down.empty() ? "" : fmt::format(" (inactive: {})", fmt::join(down, ", ")));
  }

  void judge_absent_fabric_manager() {
    const auto is_unregistered = [](const NvidiaGpu* gpu) {
      return gpu->fabric && gpu->fabric->state != nvml::kFabricCompleted;
    };
    if (std::ranges::all_of(gpus_, is_unregistered))
      blame(gpus_, "no GPU is registered with the fabric manager, so CUDA cannot start", kFabricManagerRemedy);
  }

  void judge_links_to_switches() {
    const NvidiaGpus found = short_of_links();
    const auto is_like_first = [&](const NvidiaGpu* gpu) { return nvlinks_up(*gpu) == nvlinks_up(*found.front()); };
    if (found.size() > 1 && found.size() == gpus_.size() && std::ranges::all_of(found, is_like_first)) {
      return blame(
          found, "each GPU has " + shortfall(*found.front()),
          fmt::format("all GPUs are affected, so suspect an NVSwitch or the fabric manager: {}", kFabricManagerRemedy));
    }
    for (const NvidiaGpu* const gpu : found) blame({gpu}, "the GPU has " + shortfall(*gpu), kNvLinkRemedy);
    if (blamed_.empty() && !out_.has_unread) judge_like_links();
  }

  // For the case in which all GPUs have the same number of links up.
  void judge_like_links() {
    const NvidiaGpu& first = *gpus_.front();
    const size_t up = nvlinks_up(first);
    const About about = about_nvidia(out_, gpus_);
    if (nvswitches_ > 0 && first.nvlinks.empty()) {
      return out_.undecided(kNvLinkCode, about, "NVML reports no NVLink, though the node has NVSwitches",
                            fmt::format("see 'nvidia-smi nvlink --status'; {}", kFabricManagerRemedy));
    }
    // A guest may be given GPUs whose links are off on purpose, and a lone Grace Hopper has nothing to link to.
    if (up == first.nvlinks.size() || gpus_.size() == 1 || !out_.node.identity.hypervisor.empty()) return;
    if (up == 0) return blame(gpus_, "no NVLink is up, though there are NVSwitches", kFabricManagerRemedy);
    if (nvswitches_ == 0 && out_.baseline == nullptr) {
      out_.undecided(kNvLinkCode, about,
                     fmt::format("each GPU has only {} of its {} NVLinks up", up, first.nvlinks.size()),
                     "give a good node's result as --baseline, to show how many links should be up");
    }
  }

  // A link between two GPUs is down at both of its ends, so all that are short of links share one cause.
  void judge_direct_links() {
    if (!are_all_ends_there_) return;
    NvidiaGpus partial;
    NvidiaGpus cut_off;
    NvidiaGpus unbridged;
    for (const NvidiaGpu* const gpu : short_of_links())
      (nvlinks_up(*gpu) > 0 ? partial : should_have_a_link(*gpu) ? cut_off : unbridged).push_back(gpu);
    const NvidiaGpus& culprits = cut_off.empty() ? partial : cut_off;
    if (!culprits.empty()) {
      const NvidiaGpu& worst = **std::ranges::min_element(culprits, {}, [](auto* gpu) { return nvlinks_up(*gpu); });
      blame(culprits, (culprits.size() == 1 ? "the GPU has " : "the worst GPU has ") + shortfall(worst), kNvLinkRemedy);
    }
    if (unbridged.size() > 1 && out_.baseline == nullptr) {
      out_.warning(kNvLinkCode, about_nvidia(out_, unbridged), "each GPU has " + shortfall(*unbridged.front()),
                   "if these GPUs should have a bridge, reseat it");
    }
  }

  // Bridges join even numbers of cards, so an odd number with links has lost a partner.
  bool should_have_a_link(const NvidiaGpu& gpu) const {
    const NvidiaGpus like = like_gpus(gpus_, gpu);
    return std::ranges::count_if(like, [](const NvidiaGpu* other) { return nvlinks_up(*other) > 0; }) % 2 == 1 ||
           most_nvlinks_up(like_gpus_in_baseline(out_, gpu)) > 0;
  }

  void judge_fabric(const NvidiaGpu& gpu) {
    if (!gpu.fabric) return;
    if (gpu.fabric->state != nvml::kFabricCompleted)
      return blame({&gpu}, "the GPU is not registered with the fabric manager", kFabricManagerRemedy);
    if (gpu.fabric->faults.empty()) return;
    NvidiaGpus alike = gpus_;
    std::erase_if(alike, [&](const NvidiaGpu* other) {
      return is_blamed(other) || !other->fabric || other->fabric->faults != gpu.fabric->faults;
    });
    blame(alike, fmt::format("the NVLink fabric reports that {}", fmt::join(gpu.fabric->faults, ", and ")),
          "see the fabric manager's log; then stop it, reset the GPUs, and start it again");
  }

  void judge_errors(const NvidiaGpu& gpu) {
    std::vector<CounterRule> rules;
    for (const auto& [name, count] : nvlink_error_counts(gpu)) rules.push_back({.name = name});
    judge_nvidia_counters(out_, gpu, kNvLinkCode, rules, nvlink_error_counts,
                          "reseat the GPU or its bridge, or replace it");
  }

  Findings& out_;
  NvidiaGpus gpus_;
  bool are_all_ends_there_;  // A GPU that is lost, or whose links are off, takes its neighbours' links with it.
  size_t nvswitches_;
  bool has_fabric_;
  NvidiaGpus blamed_;
};

}  // namespace

void check_nvlink(Findings& out) {
  NvidiaGpus gpus = working_nvidia_gpus(out);
  if (gpus.empty()) return;
  const size_t working = gpus.size();
  std::erase_if(gpus, [](const NvidiaGpu* gpu) { return gpu->has_mig == true; });
  if (gpus.empty()) return out.absent("MIG turns NVLink off");
  // The links of a GPU that waits for a reset say nothing until it has had one.
  std::erase_if(gpus, [](const NvidiaGpu* gpu) { return gpu->recovery_action == nvml::kResetGpu; });
  if (gpus.empty()) return out.absent("every GPU is waiting for a reset");
  NvLinkJudge(out, gpus, gpus.size() == working && !lacks_an_nvidia_gpu(out)).run();
}

}  // namespace rackgauge::node
