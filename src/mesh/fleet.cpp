#include "mesh/fleet.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/units.h"

namespace rackgauge::mesh {
namespace {

using Offers = std::vector<std::vector<Port>>;  // By rank.

// Enough that one of them has each rail.
constexpr size_t kSeedRanks = 8;

size_t members_of(const Rail& rail) {
  return std::ranges::count_if(rail.ports, [](const auto& port) { return port.has_value(); });
}

// Names can differ from host to host, and on a routed fabric subnets do, so either will serve.
int likeness(const Port& port, const Port& seed, std::span<const Port> siblings) {
  const bool same_subnet = !seed.subnet.empty() && port.subnet == seed.subnet;
  if (port.label() == seed.label()) return same_subnet ? 3 : 1;
  const bool is_a_siblings = std::ranges::any_of(
      siblings, [&](const Port& other) { return other.label() == port.label() && other.subnet == port.subnet; });
  return same_subnet && !is_a_siblings ? 2 : 0;
}

Rail rail_like(const Port& seed, std::span<const Port> siblings, const Offers& offers) {
  Rail rail{seed.label()};
  for (const std::vector<Port>& ports : offers) {
    const auto score = [&](const Port& port) { return likeness(port, seed, siblings); };
    const auto best = std::ranges::max_element(ports, {}, score);
    rail.ports.push_back(best != ports.end() && score(*best) > 0 ? std::optional(*best) : std::nullopt);
  }
  return rail;
}

std::vector<Rail> common_rails(Offers offers) {
  std::vector<Rail> rails;
  for (size_t rank = 0; rank < std::min(offers.size(), kSeedRanks); ++rank) {
    const std::vector<Port> seeds = offers[rank];
    for (const Port& seed : seeds) {
      Rail rail = rail_like(seed, seeds, offers);
      if (2 * members_of(rail) <= offers.size()) continue;
      for (size_t member = 0; member < offers.size(); ++member) {
        const std::optional<Port>& taken = rail.ports[member];
        std::erase_if(offers[member], [&](const Port& port) { return taken && port.label() == taken->label(); });
      }
      rails.push_back(std::move(rail));
    }
  }
  return rails;
}

// The first port of that name on each rank.
Rail named_rail(const std::string& name, const Offers& offers) {
  Rail rail{name};
  for (const std::vector<Port>& ports : offers) {
    const auto found =
        std::ranges::find_if(ports, [&](const Port& port) { return port.device == name || port.label() == name; });
    rail.ports.push_back(found != ports.end() ? std::optional(*found) : std::nullopt);
  }
  return rail;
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

std::string Port::label() const { return number == 0 ? device : fmt::format("{}:{}", device, number); }

Fleet::Fleet(std::vector<Node> nodes, const RailWish& wish) : nodes_(std::move(nodes)), ranks_on_kernel_(size()) {
  std::map<std::string, Rank> kernels;
  std::map<std::pair<Rank, uint64_t>, Rank> stacks;
  std::map<std::string, size_t> names;
  for (size_t rank = 0; rank < size(); ++rank) {
    const Node& node = nodes_[rank];
    const std::string& kernel = node.host.boot_id.empty() ? node.host.name : node.host.boot_id;
    kernels_.push_back(kernels.try_emplace(kernel, rank).first->second);
    stacks_.push_back(stacks.try_emplace({kernels_.back(), node.network_namespace}, rank).first->second);
    ++ranks_on_kernel_[kernels_.back()];
    ++names[node.host.name];
  }
  for (const Node& node : nodes_) has_namesake_.push_back(names[node.host.name] > 1);
  shares_cpus_ = kernels.size() < size();
  rails_ = wish.adapters ? adapter_rails(wish) : interface_rails(wish.devices);
  if (rails_.size() > kMaxRails) {
    throw usage_error(fmt::format("there are {} rails, over the limit of {}", rails_.size(), kMaxRails),
                      "choose some with --device");
  }
}

std::vector<Rail> Fleet::interface_rails(std::span<const std::string> names) const {
  if (std::ranges::max(stacks_) == 0 && (names.empty() || (names.size() == 1 && names.front() == "lo"))) {
    const Port loopback{.device = names.empty() ? "" : "lo", .address = "127.0.0.1"};
    return {{loopback.device, std::vector(size(), std::optional(loopback))}};
  }
  Offers offers;
  for (const Node& node : nodes_) offers.push_back(node.interfaces);

  std::vector<Rail> rails;
  for (const std::string& name : names) {
    if (members_of(rails.emplace_back(named_rail(name, offers))) < 2) {
      throw usage_error(fmt::format("no two ranks have an interface '{}' that is up and has an address", name),
                        "'ip address' lists them; without a name, those that most ranks have are tested");
    }
  }
  if (!names.empty()) return rails;

  // A bridge for containers has the same address on every host, and leads nowhere.
  std::map<std::string, std::set<Rank>> users;
  for (size_t rank = 0; rank < size(); ++rank) {
    for (const Port& port : offers[rank]) users[port.address].insert(stacks_[rank]);
  }
  for (std::vector<Port>& ports : offers)
    std::erase_if(ports, [&](const Port& port) { return users[port.address].size() > 1; });
  rails = common_rails(offers);
  if (!rails.empty()) return rails;

  Rail firsts;
  for (const std::vector<Port>& ports : offers)
    firsts.ports.push_back(ports.empty() ? std::nullopt : std::optional(ports.front()));
  if (members_of(firsts) < 2) {
    throw usage_error("the ranks are on different hosts, and have no addresses to reach each other by",
                      "bring up an interface on each, with an address of its own");
  }
  return {firsts};
}

std::vector<Rail> Fleet::adapter_rails(const RailWish& wish) const {
  const Rail control = interface_rails({&wish.control_device, wish.control_device.empty() ? 0U : 1U}).front();
  Offers offers;
  for (const Node& node : nodes_) offers.push_back(node.adapters);
  std::vector<Rail> rails = wish.devices.empty() ? common_rails(offers) : std::vector<Rail>();
  for (const std::string& name : wish.devices) rails.push_back(named_rail(name, offers));
  if (rails.empty()) rails.emplace_back();

  for (Rail& rail : rails) {
    // What sysfs does not list is left to the transport, which finds it or says why not.
    if (members_of(rail) == 0) rail.ports.assign(size(), Port{.device = rail.name});
    for (size_t rank = 0; rank < size(); ++rank) {
      if (!control.ports[rank]) rail.ports[rank].reset();
      if (rail.ports[rank]) rail.ports[rank]->address = control.ports[rank]->address;
    }
  }
  return rails;
}

std::string Fleet::name_of(Rank rank) const {
  const std::string& name = nodes_[rank].host.name;
  return has_namesake_[rank] ? fmt::format("{} (rank {})", name, rank) : name;
}

std::string Fleet::device_of(Rank rank, size_t rail) const {
  const std::optional<Port>& port = rails_[rail].ports[rank];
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
  for (const Rail& rail : rails_) {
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
