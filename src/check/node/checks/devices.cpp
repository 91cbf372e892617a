// Finds GPUs and adapters that are gone, or that have no driver. With no list to go by, the evidence is a function that
// reads as all ones, an empty place where like places have a device, and the baseline.
#include <fmt/format.h>

#include <set>

#include "check/node/registry.h"
#include "check/node/topology.h"

namespace rackgauge::node {
namespace {

constexpr const char* kMissingCode = "missing-device";
constexpr const char* kReseatRemedy =
    "see dmesg and the BMC's log, and power-cycle the node; if the device is still missing, reseat or replace it";
// Fewer devices than this make no pattern that an empty place could break.
constexpr size_t kFewestForAPattern = 4;

std::string_view noun_of(PciRole role) {
  return role == PciRole::kGpu ? "GPU" : role == PciRole::kAdapter ? "adapter" : "NVSwitch";
}

bool is_device(const PciFunction& function) {
  return function.role != PciRole::kBridge && function.role != PciRole::kOther;
}

// CUDA cannot run on nouveau, which takes the GPUs when NVIDIA's module fails to load.
bool lacks_its_driver(const PciFunction& function) {
  const bool needs_nvidia = function.role == PciRole::kGpu && function.vendor() == kNvidiaVendor;
  return function.driver.empty() || (needs_nvidia && function.driver != "nvidia" && !is_passed_through(function));
}

bool has_rdma(const Inventory& node, const PciFunction& function) {
  return std::ranges::any_of(node.adapters,
                             [&](const Adapter& one) { return one.has_rdma && one.pci == function.pci; });
}

// Equal for the same port of switches of one model, at one depth.
std::string place_of(const Inventory& node, const PciFunction& port) {
  return fmt::format("{} {} {}", port.id, port.pci.substr(port.pci.rfind(':') + 1), branch_of(node, port).size());
}

class DeviceCensus {
 public:
  explicit DeviceCensus(Findings& out) : out_(out), node_(out.node), gpus_(main_gpus(node_)) {}

  // From the surest evidence to the weakest, since each device is blamed once.
  void run() {
    find_silent_functions();
    if (out_.baseline != nullptr) compare_with_baseline(*out_.baseline);
    // A hypervisor makes up the tree, and a guest may be given any part of a board.
    if (node_.identity.hypervisor.empty() && !out_.has_unread) {
      find_empty_places();
      count_gpus();
      count_rails();
    }
    for (const PciFunction& function : node_.pci) {
      if (!is_device(function) || is_passed_through(function) || blamed_.contains(function.pci)) continue;
      if (lacks_its_driver(function)) {
        judge_driverless(function);
      } else if (function.role == PciRole::kAdapter && !has_rdma(node_, function)) {
        judge_without_rdma(function);
      }
    }
  }

 private:
  void blame(const About& about, PciRole role, std::string text, std::string remedy = kReseatRemedy) {
    blamed_.insert(about.subjects.begin(), about.subjects.end());
    blamed_.insert(about.affected.begin(), about.affected.end());
    roles_short_.insert(role);
    out_.error(kMissingCode, about, std::move(text), std::move(remedy));
  }

  size_t count_like(const PciFunction& function, const auto& condition) const {
    return std::ranges::count_if(
        node_.pci, [&](const PciFunction& other) { return model_of(other) == model_of(function) && condition(other); });
  }

  void find_silent_functions() {
    for (const PciFunction& function : node_.pci) {
      const PciFunction* const parent = node_.function(function.parent);
      if (function.answers || function.is_empty || (parent != nullptr && !parent->answers)) continue;
      // The functions of one card fall together.
      if (blamed_.contains(function.pci)) continue;
      About about = out_.function(function.pci).affecting(devices_under(node_, function));
      for (const PciFunction& other : node_.pci) {
        if (!other.answers && card_of(other) == card_of(function)) about = about.affecting(devices_under(node_, other));
      }
      blame(about, function.role, "the device has fallen off the bus: its configuration space reads as all ones");
    }
  }

  void compare_with_baseline(const Inventory& baseline) {
    const auto count_in = [](const Inventory& where, const std::string& id) {
      return static_cast<size_t>(
          std::ranges::count_if(where.pci, [&](auto& one) { return is_device(one) && one.id == id; }));
    };
    std::set<std::string> judged;
    for (const PciFunction& function : baseline.pci) {
      if (!is_device(function) || !judged.insert(function.id).second || out_.has_unread) continue;
      const size_t then = count_in(baseline, function.id);
      if (const size_t now = count_in(node_, function.id); now < then) name_the_missing(baseline, function, now, then);
    }
    for (const PciFunction& function : node_.pci) {
      if (!is_device(function) || function.id.empty() ||
          count_in(baseline, function.id) >= count_in(node_, function.id))
        continue;
      if (const PciFunction* const before = baseline.function(function.pci);
          before == nullptr || before->id != function.id) {
        out_.warning("changed-device", out_.function(function.pci),
                     fmt::format("the baseline has no device {} at this address", function.id),
                     "if the node was changed on purpose, save a new baseline");
      }
    }
  }

  // The inventory lists no bridge that leads to nothing, so only the loss of several cards points to their switch.
  const PciFunction* top_of_loss(const Inventory& baseline, const PciFunction& device) const {
    const std::vector<const PciFunction*> branch = branch_of(baseline, device);
    for (const PciFunction* const hop : std::span(branch).subspan(1)) {
      const auto is_another_card = [&](const std::string& address) {
        return baseline.function(address) != nullptr && !address.starts_with(card_of(device));
      };
      if (node_.function(hop->pci) == nullptr && std::ranges::any_of(devices_under(baseline, *hop), is_another_card))
        return hop;
    }
    return &device;
  }

  void name_the_missing(const Inventory& baseline, const PciFunction& model, size_t now, size_t then) {
    std::vector<const PciFunction*> gone;
    for (const PciFunction& function : baseline.pci) {
      const PciFunction* const present = node_.function(function.pci);
      if (is_device(function) && function.id == model.id && (present == nullptr || present->id != model.id))
        gone.push_back(&function);
    }
    const std::string tally = fmt::format("{} of the baseline's {} of model {} are present", now,
                                          counted(then, noun_of(model.role)), model.id);
    // The firmware numbers buses as it finds them, so addresses may have moved, and then do not say which one is gone.
    if (gone.size() > then - now) return blame(out_.host(), model.role, "only " + tally);
    for (const PciFunction* const function : gone) {
      if (blamed_.contains(function->pci)) continue;
      const PciFunction* const top = top_of_loss(baseline, *function);
      About about{fmt::format("{} {}", top == function ? noun_of(model.role) : "PCIe switch", top->pci), {top->pci}};
      for (const PciFunction& other : baseline.pci) {
        if (card_of(other) != card_of(*top) || (&other != top && node_.function(other.pci) != nullptr)) continue;
        const std::vector<std::string> devices = devices_under(baseline, other);
        about = top == function ? about.with(devices) : about.affecting(devices);
      }
      blamed_.insert(top->parent);
      for (const PciFunction& other : baseline.pci) {
        if (std::ranges::count(about.affected, other.pci) > 0) roles_short_.insert(other.role);
      }
      blame(about, model.role,
            (top == function ? "the device is missing from the PCI bus; only "
                             : "the devices below this switch are missing; only ") +
                tally);
    }
  }

  void find_empty_places() {
    for (const PciFunction& port : node_.pci) {
      if (!port.is_empty || blamed_.contains(port.pci)) continue;
      const std::string place = place_of(node_, port);
      std::map<std::string, std::vector<const PciFunction*>> occupants;
      size_t places = 0;
      for (const PciFunction& other : node_.pci) {
        places += other.role == PciRole::kBridge && place_of(node_, other) == place ? 1 : 0;
        const PciFunction* const above = node_.function(other.parent);
        if (is_device(other) && other.pci.ends_with(".0") && above != nullptr && place_of(node_, *above) == place)
          occupants[other.id].push_back(&other);
      }
      if (occupants.empty()) continue;
      const auto& like = std::ranges::max_element(occupants, {}, [](auto& one) { return one.second.size(); })->second;
      judge_empty_place(port, like.front()->role, like.size(), places);
    }
  }

  void judge_empty_place(const PciFunction& port, PciRole role, size_t filled, size_t places) {
    const About about =
        About{fmt::format("{} {}", noun_of(role), port.first_child.empty() ? "below " + port.pci : port.first_child)}
            .with({port.first_child, port.pci});
    const std::string text =
        fmt::format("PCIe port {} is empty, while {} of {} similar ports have such a device", port.pci, filled, places);
    const bool is_on_a_board = role == PciRole::kNvSwitch || (role == PciRole::kGpu && lacks_gpus_of_a_board(node_));
    if (is_on_a_board || (2 * filled > places && filled >= kFewestForAPattern)) return blame(about, role, text);
    if (2 * filled >= places && filled > 1 && out_.baseline == nullptr)
      out_.warning(kMissingCode, about, text, "if the slot should be filled, " + std::string(kReseatRemedy));
  }

  void count_gpus() {
    if (roles_short_.contains(PciRole::kGpu)) return;
    const std::string text = fmt::format("PCI shows {}", counted(gpus_.size(), "GPU"));
    if (lacks_gpus_of_a_board(node_))
      return blame(out_.host(), PciRole::kGpu,
                   fmt::format("{}, but a board with NVSwitches has {}", text, kGpusOfABoard));
    if (gpus_.size() % kGpusOfABoard == kGpusOfABoard - 1 && out_.baseline == nullptr) {
      out_.undecided(kMissingCode, out_.host(), text + ", one short of a full server",
                     "give a good node's result as --baseline, to show how many GPUs there should be");
    }
  }

  // Where nearly every GPU has an adapter of its own on its switch, one that has none has lost it.
  void count_rails() {
    if (roles_short_.contains(PciRole::kAdapter) || roles_short_.contains(PciRole::kBridge)) return;
    std::map<std::string, size_t> gpus_of_model;
    std::vector<std::set<std::string>> models_beside;
    for (const PciFunction* const gpu : gpus_) {
      std::set<std::string>& models = models_beside.emplace_back();
      for (const PciFunction& function : node_.pci) {
        if (function.role == PciRole::kAdapter && !route_of(node_, gpu->pci, function.pci)->crosses_root_complex())
          models.insert(function.id);
      }
      for (const std::string& model : models) ++gpus_of_model[model];
    }
    for (const auto& [model, served] : gpus_of_model) {
      if (served < kFewestForAPattern || 2 * served <= gpus_.size()) continue;
      for (size_t index = 0; index < gpus_.size(); ++index) {
        if (models_beside[index].contains(model)) continue;
        blame(out_.function(gpus_[index]->pci), PciRole::kAdapter,
              fmt::format("its PCIe switch has no adapter of model {}, but the switches of {} of the {} GPUs have one",
                          model, served, gpus_.size()));
      }
    }
  }

  void judge_driverless(const PciFunction& function) {
    constexpr const char* kRemedy = "see dmesg for why the driver did not start, and load or install the driver";
    const size_t bound = count_like(function, std::not_fn(lacks_its_driver));
    const PciFunction* const before = out_.baseline == nullptr ? nullptr : out_.baseline->function(function.pci);
    const About about = out_.function(function.pci);
    const std::string text = function.driver.empty()
                                 ? "no driver is bound to the device"
                                 : fmt::format("its driver is {} instead of nvidia", function.driver);
    const auto blame_for = [&](const std::string& evidence) { blame(about, function.role, text + evidence, kRemedy); };
    if (bound > 0) return blame_for(fmt::format(", unlike {} of the same model", counted(bound, "other")));
    if (before != nullptr && before->id == function.id && !lacks_its_driver(*before))
      return blame_for(", but the baseline has " + before->driver);
    if (function.role == PciRole::kNvSwitch || node_.identity.is_portable) return;
    if (function.role == PciRole::kGpu && count_like(function, [](auto&) { return true; }) > 1)
      return blame_for(", and no GPU of its model can run a job");
    if (function.role == PciRole::kGpu || function.is_infiniband)
      return out_.undecided(kMissingCode, about, text + ", so its health cannot be read", kRemedy);
    out_.warning(kMissingCode, about, text, kRemedy);
  }

  void judge_without_rdma(const PciFunction& function) {
    if (out_.has_unread) return;
    constexpr const char* kRemedy =
        "see dmesg, and load the adapter's RDMA driver (for NVIDIA's adapters, modprobe mlx5_ib)";
    About about = out_.function(function.pci);
    for (const Adapter& before : out_.baseline == nullptr ? std::span<const Adapter>() : out_.baseline->adapters) {
      if (before.has_rdma && before.pci == function.pci)
        return blame(about.with({before.name}), function.role,
                     "the adapter lacks the baseline's RDMA device " + before.name, kRemedy);
    }
    const size_t with_rdma = count_like(function, [&](const PciFunction& other) { return has_rdma(node_, other); });
    const size_t all = count_like(function, [](auto&) { return true; });
    const bool serves_ethernet = std::ranges::count(node_.adapters, function.pci, &Adapter::pci) > 0;
    const std::string unlike =
        fmt::format("the adapter has no RDMA device, unlike {} of the same model", counted(with_rdma, "other"));
    if (with_rdma > 0 && (!serves_ethernet || 2 * with_rdma > all)) return blame(about, function.role, unlike, kRemedy);
    if (function.is_infiniband)
      return blame(about, function.role, "this InfiniBand adapter has no RDMA device", kRemedy);
    if (out_.baseline != nullptr) return;
    if (with_rdma > 0) return out_.warning(kMissingCode, about, unlike, kRemedy);
    if (function.vendor() == "15b3" && !gpus_.empty() &&
        std::ranges::count(node_.adapters, true, &Adapter::has_rdma) == 0)
      out_.undecided(kMissingCode, about, "the node has no RDMA device, though this adapter's model supports RDMA",
                     kRemedy);
  }

  Findings& out_;
  const Inventory& node_;
  const std::vector<const PciFunction*> gpus_;
  std::set<std::string> blamed_;
  std::set<PciRole> roles_short_;  // Of the devices that have been blamed.
};

}  // namespace

void check_devices(Findings& out) {
  if (std::ranges::none_of(out.node.pci, is_device)) out.absent("there is no GPU or fast adapter");
  DeviceCensus(out).run();
  if (out.baseline == nullptr || out.has_unread) return;
  for (const Adapter& before : out.baseline->adapters) {
    if (before.pci.empty() && out.node.adapter(before.name) == nullptr)
      out.error(kMissingCode, out.adapter(before), "this RDMA device is in the baseline, but is missing here",
                "add it with 'rdma link add'");
  }
}

}  // namespace rackgauge::node
