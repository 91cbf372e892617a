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
  const auto capacity = [](const LinkMode& mode) { return mode.gt_per_s.value_or(0) * mode.lanes.value_or(0); };
  LinkMode narrowest = capacity(function.link) > 0 ? function.link : LinkMode();
  for (const PcieLink& link : links_above(node, function)) {
    // A hypervisor makes up the links of its bridges.
    if (!node.identity.hypervisor.empty()) break;
    const LinkMode mode = link.mode();
    if (capacity(mode) > 0 && (capacity(narrowest) == 0 || capacity(mode) < capacity(narrowest))) narrowest = mode;
  }
  return narrowest;
}

uint64_t active_bits_per_s(const Adapter& adapter) {
  uint64_t fastest = 0;
  for (const AdapterPort& port : adapter.ports) fastest = std::max(fastest, port.bits_per_s.value_or(0));
  return fastest;
}

// Of equally near adapters, a GPU takes the fastest, and then one that fewer GPUs have taken.
void choose_adapter(const Inventory& node, Gpu& gpu) {
  std::optional<std::tuple<inventory::PciDistance, uint64_t, ptrdiff_t>> best;
  for (const Adapter& adapter : node.adapters) {
    const auto route = adapter.has_rdma ? route_of(node, gpu.pci, adapter.pci) : std::nullopt;
    if (!route) continue;
    const std::tuple rank{route->distance, ~active_bits_per_s(adapter),
                          std::ranges::count(node.gpus, adapter.name, &Gpu::nearest_adapter)};
    if (best && *best <= rank) continue;
    best = rank;
    gpu.nearest_adapter = adapter.name;
    gpu.distance = name_of(inventory::kPciDistances, route->distance);
  }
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
  for (Adapter& adapter : node.adapters) {
    if (const PciFunction* const function = node.function(adapter.pci)) adapter.link = narrowest_link(node, *function);
  }
  node.gpus.clear();
  for (const PciFunction& function : node.pci) {
    if (function.role != PciRole::kGpu) continue;
    Gpu gpu{.pci = function.pci,
            .model = model_name_of(node, function.pci),
            .numa_node = function.numa_node,
            .link = narrowest_link(node, function)};
    choose_adapter(node, gpu);
    node.gpus.push_back(std::move(gpu));
  }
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

std::vector<std::string> devices_under(const Inventory& node, const PciFunction& top) {
  std::vector<std::string> subjects;
  for (const PciFunction& function : node.pci) {
    if (function.role == PciRole::kBridge || std::ranges::count(branch_of(node, function), &top) == 0) continue;
    subjects.push_back(function.pci);
    for (const Adapter& adapter : node.adapters) {
      if (adapter.pci == function.pci) subjects.push_back(adapter.name);
    }
  }
  return subjects;
}

}  // namespace rackgauge::node
