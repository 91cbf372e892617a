#include "mesh/fleet.h"

#include <numeric>

namespace rackgauge::mesh {
namespace {

// Empty if there is none.
std::string value_at(const std::map<std::string, std::string>& values, const std::string& key) {
  const auto found = values.find(key);
  return found == values.end() ? "" : found->second;
}

void add_differences(const std::string& fact, const std::string& device, std::span<const std::string> values,
                     std::vector<Difference>& found) {
  std::map<std::string, std::vector<Rank>> holders;
  for (size_t rank = 0; rank < values.size(); ++rank) {
    if (!values[rank].empty()) holders[values[rank]].push_back(rank);
  }
  const auto usual = std::ranges::max_element(
      holders, {}, [](const auto& entry) { return std::pair(entry.second.size(), -entry.second.front()); });
  for (const auto& [value, ranks] : holders) {
    if (value != usual->first) found.push_back({fact, device, value, usual->first, ranks});
  }
}

}  // namespace

Fleet::Fleet(std::vector<Node> nodes, const RailOptions& options) : Fleet(RailChoice(), std::move(nodes)) {
  rails_ = choose_rails(nodes_, stacks_, options);
}

Fleet::Fleet(RailChoice rails, std::vector<Node> nodes)
    : nodes_(std::move(nodes)), rails_(std::move(rails)), ranks_on_kernel_(size()) {
  std::map<std::string, Rank> kernels;
  std::map<std::pair<Rank, uint64_t>, Rank> stacks;
  for (size_t rank = 0; rank < size(); ++rank) {
    const Node& node = nodes_[rank];
    const std::string& kernel = node.host.boot_id.empty() ? node.host.name : node.host.boot_id;
    kernels_.push_back(kernels.try_emplace(kernel, rank).first->second);
    stacks_.push_back(stacks.try_emplace({kernels_.back(), node.network_namespace}, rank).first->second);
    ++ranks_on_kernel_[kernels_.back()];
  }
  names_ = RankNames(hosts());
  shares_cpus_ = kernels.size() < size();
}

Fleet Fleet::within(std::span<const std::string> hosts, std::span<const Rank> ranks) const {
  std::vector<Node> nodes(hosts.size());
  for (size_t rank = 0; rank < hosts.size(); ++rank)
    nodes[rank] = {.host = {.name = hosts[rank], .boot_id = fmt::format("absent {}", rank)}, .is_absent = true};
  for (const Rank rank : all_ranks()) nodes[ranks[rank]] = node(rank);
  RailChoice choice = rails_;
  for (Rail& rail : choice.tested) {
    const std::vector<std::optional<Port>> ports =
        std::exchange(rail.ports, std::vector<std::optional<Port>>(nodes.size()));
    for (const Rank rank : all_ranks()) rail.ports[ranks[rank]] = ports[rank];
    for (const auto& [rank, port] : std::exchange(rail.down, {})) rail.down[ranks[rank]] = port;
    for (size_t rank = 0; rank < nodes.size(); ++rank) {
      if (nodes[rank].is_absent) rail.down[rank] = {.state = PortState::kMissing};
    }
  }
  for (SkippedRail& rail : choice.skipped) {
    for (Rank& rank : rail.ranks) rank = ranks[rank];
  }
  return {std::move(choice), std::move(nodes)};
}

std::vector<Rank> Fleet::all_ranks() const {
  std::vector<Rank> ranks(size());
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

std::vector<std::string> Fleet::hosts() const {
  std::vector<std::string> names(size());
  std::ranges::transform(nodes_, names.begin(), [](const Node& one) { return one.host.name; });
  return names;
}

std::vector<const Switch*> Fleet::uplinks(size_t rail) const {
  std::vector<const Switch*> found;
  for (const Switch& one : switches_) {
    if ((one.device.empty() || one.device == rails()[rail].name) && one.ranks.size() < size()) found.push_back(&one);
  }
  return found;
}

std::vector<size_t> Fleet::leaves(size_t rail) const {
  std::vector<size_t> numbers(size());
  size_t number = 0;
  for (const Switch* one : uplinks(rail)) {
    ++number;
    for (const Rank rank : one->ranks) {
      if (numbers[rank] == 0) numbers[rank] = number;
    }
  }
  return numbers;
}

std::string Fleet::pcie_link(Rank rank, size_t rail) const {
  const std::optional<NodeCheck>& check = node(rank).check;
  return check ? value_at(check->pcie_links, value_at(check->adapters, adapter_of(device_name(rank, rail)))) : "";
}

std::string Fleet::gpu_of(Rank rank, size_t rail) const {
  const std::map<std::string, std::string>& gpus = node(rank).gpus;
  return value_at(gpus, gpus.contains(device_name(rank, rail)) ? device_name(rank, rail) : "");
}

std::string Fleet::device_name(Rank rank, size_t rail) const {
  const std::optional<Port>& port = rails()[rail].ports[rank];
  return port ? port->label() : "";
}

std::vector<Difference> Fleet::differences() const {
  std::vector<Difference> found;
  std::vector<std::string> values(size());
  const auto compare_nodes = [&](const std::string& fact, auto value_of) {
    std::ranges::transform(nodes_, values.begin(), value_of);
    add_differences(fact, "", values, found);
  };
  compare_nodes("cpu", [](const Node& node) { return node.cpu; });
  compare_nodes("kernel", [](const Node& node) { return node.host.kernel; });
  const auto checked = std::ranges::find_if(nodes_, [](const Node& node) { return node.check.has_value(); });
  for (const auto& entry : (checked == nodes_.end() ? std::nullopt : checked->check).value_or(NodeCheck()).facts) {
    compare_nodes(entry.first,
                  [&](const Node& node) { return node.check ? value_at(node.check->facts, entry.first) : ""; });
  }
  for (size_t index = 0; index < rails().size(); ++index) {
    const Rail& rail = rails()[index];
    const auto compare_ports = [&](const char* fact, auto value_of) {
      std::ranges::transform(rail.ports, values.begin(), [&](const auto& port) { return port ? value_of(*port) : ""; });
      add_differences(fact, rail.name, values, found);
    };
    compare_ports("mtu", [](const Port& port) { return port.mtu == 0 ? "" : std::to_string(port.mtu); });
    compare_ports("link_rate", [](const Port& port) {
      return port.bits_per_s == 0 ? "" : format_bit_rate(static_cast<double>(port.bits_per_s) / 8);
    });
    compare_ports("firmware", [](const Port& port) { return port.firmware; });
    for (const Rank rank : all_ranks()) values[rank] = pcie_link(rank, index);
    add_differences("pcie_link", rail.name, values, found);
  }
  return found;
}

}  // namespace rackgauge::mesh
