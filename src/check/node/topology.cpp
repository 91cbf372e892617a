#include "check/node/topology.h"

namespace rackgauge::node {
namespace {

// A bus number has 8 bits, so only a damaged baseline is deeper.
constexpr size_t kDeepestBranch = 256;

// An end that says 0 does not know.
template <typename Number>
std::optional<Number> lesser_known(std::optional<Number> one, std::optional<Number> other) {
  if (one.value_or(0) == 0) return other.value_or(0) == 0 ? std::nullopt : other;
  return other.value_or(0) == 0 ? one : std::min(one, other);
}

template <typename Number>
std::optional<Number> lesser_of_both(std::optional<Number> one, std::optional<Number> other) {
  return one.value_or(0) == 0 || other.value_or(0) == 0 ? std::nullopt : std::min(one, other);
}

LinkMode narrowest_link(const Inventory& node, const PciFunction& function) {
  LinkMode narrowest = function.link.is_known() ? function.link : LinkMode();
  // A hypervisor makes up the links of its bridges.
  if (!node.identity.hypervisor.empty()) return narrowest;
  for (const PcieLink& link : links_above(node, function)) {
    const LinkMode mode = link.mode();
    if (mode.is_known() && (!narrowest.is_known() || mode.gigabits() < narrowest.gigabits())) narrowest = mode;
  }
  return narrowest;
}

// For each adapter, the highest rate of any of its model. An adapter that is down or slow is still its GPU's, so its
// model's rate counts before its own.
std::vector<uint64_t> rates_of_models(const Inventory& node) {
  std::vector<std::string> models;
  std::map<std::string, uint64_t> fastest;
  for (const Adapter& adapter : node.adapters) {
    const PciFunction* const function = node.function(adapter.pci);
    uint64_t& rate = fastest[models.emplace_back(function == nullptr ? "" : function->id + adapter.board_id)];
    rate = std::max(rate, adapter.bits_per_s());
  }
  std::vector<uint64_t> rates(models.size());
  std::ranges::transform(models, rates.begin(), [&](const std::string& model) { return fastest[model]; });
  return rates;
}

std::string link_layer_of(const Adapter& adapter) { return adapter.ports.empty() ? "" : adapter.ports[0].link_layer; }

// One port of a card is often unused, and is then no GPU's. That is the second, unless every card uses only its second.
bool is_spare_port(const Inventory& node, const Adapter& adapter) {
  if (adapter.bits_per_s() > 0) return false;
  if (!adapter.pci.ends_with(".0")) return true;
  const PciFunction& function = *node.function(adapter.pci);
  bool card_is_used = false;
  for (const Adapter& other : node.adapters) {
    const PciFunction* const theirs = node.function(other.pci);
    if (theirs == nullptr || other.bits_per_s() == 0) continue;
    if (model_of(*theirs) == model_of(function)) return false;
    card_is_used |= card_of(*theirs) == card_of(function) && link_layer_of(other) == link_layer_of(adapter);
  }
  return card_is_used;
}

// Of equally near adapters, a GPU takes one of the fastest model; and of those one that fewer GPUs have.
void choose_adapter(const Inventory& node, std::span<const uint64_t> model_rates, Gpu& gpu) {
  std::optional<std::tuple<inventory::PciDistance, uint64_t, bool, ptrdiff_t>> best;
  for (size_t index = 0; index < node.adapters.size(); ++index) {
    const Adapter& adapter = node.adapters[index];
    const auto route = adapter.has_rdma ? route_of(node, gpu.pci, adapter.pci) : std::nullopt;
    if (!route || (best && std::get<0>(*best) < route->distance)) continue;
    const std::tuple rank{route->distance, ~model_rates[index], is_spare_port(node, adapter),
                          std::ranges::count(node.gpus, adapter.name, &Gpu::nearest_adapter)};
    if (best && *best <= rank) continue;
    best = rank;
    gpu.nearest_adapter = adapter.name;
    gpu.distance = name_of(inventory::kPciDistances, route->distance);
  }
}

// The bridges of QEMU, with the switch that it emulates, and of VMware.
bool is_emulated_bridge(const PciFunction& function) {
  return function.vendor() == "1b36" || function.vendor() == "15ad" || function.id == "104c:8232";
}

std::string model_name_of(const Inventory& node, const std::string& address) {
  if (const auto amd = std::ranges::find(node.amd_gpus, address, &AmdGpu::pci); amd != node.amd_gpus.end())
    return amd->model;
  if (!node.nvidia) return {};
  const auto nvidia = std::ranges::find(node.nvidia->gpus, address, &NvidiaGpu::pci);
  return nvidia == node.nvidia->gpus.end() ? "" : nvidia->model;
}

}  // namespace

void describe_topology(Inventory& node) {
  if (node.identity.hypervisor.empty() && std::ranges::any_of(node.pci, is_emulated_bridge))
    node.identity.hypervisor = "unknown";
  for (Adapter& adapter : node.adapters) {
    if (const PciFunction* const function = node.function(adapter.pci)) adapter.link = narrowest_link(node, *function);
  }
  const std::vector<uint64_t> model_rates = rates_of_models(node);
  node.gpus.clear();
  for (const PciFunction& function : node.pci) {
    if (function.role != PciRole::kGpu) continue;
    Gpu gpu{.pci = function.pci,
            .model = model_name_of(node, function.pci),
            .numa_node = function.numa_node,
            .link = narrowest_link(node, function)};
    choose_adapter(node, model_rates, gpu);
    node.gpus.push_back(std::move(gpu));
  }
}

std::vector<const PciFunction*> main_gpus(const Inventory& node) {
  std::vector<const PciFunction*> gpus;
  std::map<std::string, size_t> tally;
  for (const PciFunction& function : node.pci) {
    if (function.role != PciRole::kGpu) continue;
    gpus.push_back(&function);
    ++tally[function.id];
  }
  if (gpus.empty()) return gpus;
  const PciFunction& usual = *std::ranges::max(gpus, {}, [&](const PciFunction* gpu) { return tally[gpu->id]; });
  const size_t depth = branch_of(node, usual).size();
  std::erase_if(gpus, [&](auto* gpu) { return gpu->id != usual.id && branch_of(node, *gpu).size() != depth; });
  return gpus;
}

bool lacks_gpus_of_a_board(const Inventory& node) {
  if (std::ranges::count(node.pci, PciRole::kNvSwitch, &PciFunction::role) == 0) return false;
  const size_t gpus = main_gpus(node).size();
  return gpus == 0 || gpus % kGpusOfABoard != 0;
}

bool is_rail_adapter(const Inventory& node, const Adapter& adapter) {
  return std::ranges::any_of(node.gpus, [&](const Gpu& gpu) {
    const auto route = gpu.nearest_adapter == adapter.name ? route_of(node, gpu.pci, adapter.pci) : std::nullopt;
    return route && !route->crosses_root_complex();
  });
}

std::vector<const PciFunction*> branch_of(const Inventory& node, const PciFunction& function) {
  std::vector<const PciFunction*> branch;
  for (const PciFunction* hop = &function; hop != nullptr && branch.size() < kDeepestBranch;
       hop = hop->parent.empty() ? nullptr : node.function(hop->parent))
    branch.insert(branch.begin(), hop);
  return branch;
}

LinkMode PcieLink::mode() const {
  return {lesser_known(port->link.gt_per_s, device->link.gt_per_s), lesser_known(port->link.lanes, device->link.lanes)};
}

LinkMode PcieLink::most() const {
  return {lesser_of_both(port->most.gt_per_s, device->most.gt_per_s),
          lesser_of_both(port->most.lanes, device->most.lanes)};
}

std::vector<PcieLink> links_above(const Inventory& node, const PciFunction& function) {
  const std::vector<const PciFunction*> branch = branch_of(node, function);
  std::vector<PcieLink> links;
  for (size_t end = branch.size(); end >= 2; end -= 2) links.push_back({branch[end - 2], branch[end - 1]});
  return links;
}

std::optional<inventory::PciRoute> route_of(const Inventory& node, const std::string& from, const std::string& to) {
  const PciFunction* const one = node.function(from);
  const PciFunction* const other = node.function(to);
  if (one == nullptr || other == nullptr) return std::nullopt;
  const auto entries = [&](const PciFunction& leaf) {
    std::vector<inventory::Entry> path;
    std::string folder = leaf.host_bridge + '/';
    for (const PciFunction* const hop : branch_of(node, leaf)) path.push_back({hop->pci, folder += hop->pci + '/'});
    return path;
  };
  return inventory::route_between(entries(*one), entries(*other), one->numa_node == other->numa_node);
}

std::vector<PeerRoute> peer_routes(const Inventory& node) {
  std::vector<PeerRoute> routes;
  for (const Gpu& gpu : node.gpus) {
    std::vector<std::string> peers;
    for (const Gpu& other : node.gpus) {
      if (other.pci > gpu.pci) peers.push_back(other.pci);
    }
    for (const Adapter& adapter : node.adapters) {
      if (adapter.has_rdma && (adapter.name == gpu.nearest_adapter || adapter.bits_per_s() > 0))
        peers.push_back(adapter.pci);
    }
    for (const std::string& peer : peers) {
      const std::optional<inventory::PciRoute> route = route_of(node, gpu.pci, peer);
      if (!route || route->crosses_root_complex()) continue;
      PeerRoute found{node.function(gpu.pci), node.function(peer)};
      if (is_passed_through(*found.gpu) || is_passed_through(*found.peer)) continue;
      for (const inventory::Entry& port : route->switch_ports) found.ports.push_back(node.function(port.name));
      routes.push_back(std::move(found));
    }
  }
  return routes;
}

std::vector<std::string> devices_under(const Inventory& node, const PciFunction& top) {
  std::vector<std::string> subjects;
  std::vector<const PciFunction*> found = {&top};
  // The size ends the loops that a damaged baseline may have.
  for (size_t next = 0; next < found.size() && next < node.pci.size(); ++next) {
    const PciFunction& function = *found[next];
    for (const PciFunction& other : node.pci) {
      if (other.parent == function.pci) found.push_back(&other);
    }
    if (function.role == PciRole::kBridge) continue;
    subjects.push_back(function.pci);
    for (const Adapter& adapter : node.adapters) {
      if (adapter.pci == function.pci) subjects.push_back(adapter.name);
    }
  }
  return subjects;
}

}  // namespace rackgauge::node
