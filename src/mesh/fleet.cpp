#include "mesh/fleet.h"

namespace rackgauge::mesh {
namespace {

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

Fleet::Fleet(std::vector<Node> nodes, const RailOptions& options) : nodes_(std::move(nodes)), ranks_on_kernel_(size()) {
  std::map<std::string, Rank> kernels;
  std::map<std::pair<Rank, uint64_t>, Rank> stacks;
  std::vector<std::string> hosts;
  for (size_t rank = 0; rank < size(); ++rank) {
    const Node& node = nodes_[rank];
    const std::string& kernel = node.host.boot_id.empty() ? node.host.name : node.host.boot_id;
    kernels_.push_back(kernels.try_emplace(kernel, rank).first->second);
    stacks_.push_back(stacks.try_emplace({kernels_.back(), node.network_namespace}, rank).first->second);
    ++ranks_on_kernel_[kernels_.back()];
    hosts.push_back(node.host.name);
  }
  names_ = RankNames(std::move(hosts));
  shares_cpus_ = kernels.size() < size();
  rails_ = choose_rails(nodes_, stacks_, options);
}

std::string Fleet::device_name(Rank rank, size_t rail) const {
  const std::optional<Port>& port = rails()[rail].ports[rank];
  return port ? port->label() : "";
}

std::vector<Difference> Fleet::differences() const {
  std::vector<Difference> found;
  std::vector<std::string> values(size());
  const auto compare_nodes = [&](const char* fact, auto value_of) {
    std::ranges::transform(nodes_, values.begin(), value_of);
    add_differences(fact, "", values, found);
  };
  compare_nodes("cpu", [](const Node& node) { return node.cpu; });
  compare_nodes("kernel", [](const Node& node) { return node.host.kernel; });
  for (const Rail& rail : rails()) {
    const auto compare_ports = [&](const char* fact, auto value_of) {
      std::ranges::transform(rail.ports, values.begin(), [&](const auto& port) { return port ? value_of(*port) : ""; });
      add_differences(fact, rail.name, values, found);
    };
    compare_ports("mtu", [](const Port& port) { return port.mtu == 0 ? "" : std::to_string(port.mtu); });
    compare_ports("link_rate", [](const Port& port) {
      return port.bits_per_s == 0 ? "" : format_bit_rate(static_cast<double>(port.bits_per_s) / 8);
    });
    compare_ports("firmware", [](const Port& port) { return port.firmware; });
  }
  return found;
}

}  // namespace rackgauge::mesh
