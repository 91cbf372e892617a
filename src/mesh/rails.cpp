#include "mesh/rails.h"

#include "mesh/fastest_rails.h"

namespace rackgauge::mesh {
namespace {

using PortsByRank = std::vector<std::vector<Port>>;
// The ports that seem to be on one network, at most one for each rank.
using Match = std::map<Rank, const Port*>;

// Rails are first looked for among the ports of this many ranks. One of them will have each rail that most ranks have.
constexpr size_t kSeedRanks = 8;

// Whether somebody meant the port to be used. A port that is not is a spare.
bool is_configured(const Port& port) {
  return port.is_up() || port.state == PortState::kNotActive || !port.address.empty();
}

size_t ports_up_on(const Rail& rail) { return rail.ports.size() - rail.down.size(); }

// Names can differ from host to host, and on a routed fabric subnets do, so either will serve.
int likeness(const Port& port, const Port& seed, std::span<const Port> siblings) {
  const bool same_subnet = !seed.subnet.empty() && port.subnet == seed.subnet;
  if (port.label() == seed.label()) return same_subnet ? 3 : 1;
  const bool is_a_siblings = std::ranges::any_of(
      siblings, [&](const Port& other) { return other.label() == port.label() && other.subnet == port.subnet; });
  return same_subnet && !is_a_siblings ? 2 : 0;
}

// Hands each port to at most one rail, tested or skipped.
class RailFinder {
 public:
  RailFinder(PortsByRank ports, std::span<const Rank> stacks, bool adapters)
      : ports_(std::move(ports)), stacks_(stacks), adapters_(adapters) {
    for (size_t rank = 0; rank < ports_.size(); ++rank) {
      for (const Port& port : ports_[rank]) {
        by_label_[port.label()].emplace_back(rank, &port);
        if (!port.subnet.empty()) by_subnet_[port.subnet].emplace_back(rank, &port);
      }
    }
  }

  RailChoice choose(std::span<const std::string> names) && {
    for (const std::string& name : names) {
      test(name, first_of_each_rank([&](const Port& port) { return port.device == name || port.label() == name; }));
    }
    if (names.empty()) {
      for_each_free_port(kSeedRanks, true, [&](const std::string& name, const Match& match) {
        if (2 * ranks_where(match, is_configured).size() > ports_.size()) test(name, match);
      });
    }
    // Hosts that agree in neither names nor subnets may still have routes to each other.
    if (choice_.tested.empty() && !adapters_) {
      if (const Match firsts = first_of_each_rank(&Port::is_up); firsts.size() >= 2) test({}, firsts);
    }
    for (const bool configured : {true, false}) {
      for_each_free_port(ports_.size(), configured, [&](const std::string& name, const Match& match) {
        test_or_skip(name, match, !names.empty());
      });
    }
    return std::move(choice_);
  }

 private:
  using Index = std::map<std::string, std::vector<std::pair<Rank, const Port*>>>;

  Match first_of_each_rank(auto is_wanted) const {
    Match match;
    for (size_t rank = 0; rank < ports_.size(); ++rank) {
      const auto found = std::ranges::find_if(ports_[rank], is_wanted);
      if (found != ports_[rank].end()) match[rank] = &*found;
    }
    return match;
  }

  Match match_seed(Rank seed_rank, const Port& seed) {
    const auto score = [&](const Port* port) { return port == nullptr ? 0 : likeness(*port, seed, ports_[seed_rank]); };
    Match match;
    for (const auto* candidates : {&by_label_[seed.label()], &by_subnet_[seed.subnet]}) {
      for (const auto& [rank, port] : *candidates) {
        if (taken_.contains(port) || score(port) == 0) continue;
        if (const Port*& best = match[rank]; score(port) > score(best)) best = port;
      }
    }
    return match;
  }

  void for_each_free_port(size_t ranks, bool configured, auto visit) {
    for (size_t rank = 0; rank < std::min(ranks, ports_.size()); ++rank) {
      for (const Port& seed : ports_[rank]) {
        if (!taken_.contains(&seed) && is_configured(seed) == configured) visit(seed.label(), match_seed(rank, seed));
      }
    }
  }

  static std::vector<Rank> ranks_where(const Match& match, auto holds) {
    std::vector<Rank> ranks;
    for (const auto& [rank, port] : match) {
      if (holds(*port)) ranks.push_back(rank);
    }
    return ranks;
  }

  bool are_several_hosts(std::span<const Rank> ranks) const {
    return std::ranges::any_of(ranks, [&](Rank rank) { return stacks_[rank] != stacks_[ranks.front()]; });
  }

  void test_or_skip(const std::string& name, const Match& match, bool others_are_chosen) {
    using Reason = SkippedRail::Reason;
    const std::vector<Rank> configured = ranks_where(match, is_configured);
    // An adapter needs no address, so one that is down cannot show that it was in use.
    const std::vector<Rank> in_use = ranks_where(match, [&](const Port& port) {
      return adapters_ || is_configured(port) || port.state == PortState::kNoAddress;
    });
    const std::vector<Rank> present =
        ranks_where(match, [](const Port& port) { return port.state != PortState::kSharedAddress; });
    const bool is_common = are_several_hosts(in_use) && 2 * in_use.size() >= ports_.size();
    if (!configured.empty() && is_common && !others_are_chosen) return test(name, match);

    take(match);
    Reason reason = Reason::kFewHosts;
    if (configured.empty()) {
      // Containers' veth interfaces come by the hundred, each with a name of its own, and are not worth listing.
      if (2 * match.size() <= ports_.size()) return;
      reason = Reason::kUnconfigured;
    } else if (!are_several_hosts(configured) && (!are_several_hosts(present) || 2 * present.size() <= ports_.size())) {
      reason = Reason::kOneHost;
    } else if (others_are_chosen) {
      reason = Reason::kNotChosen;
    }
    choice_.skipped.push_back({name, reason, configured});
  }

  void take(const Match& match) {
    for (const auto& [rank, port] : match) taken_.insert(port);
  }

  void test(const std::string& name, const Match& match) {
    take(match);
    Rail& rail = choice_.tested.emplace_back(Rail{name, std::vector<std::optional<Port>>(ports_.size())});
    for (size_t rank = 0; rank < ports_.size(); ++rank) {
      const auto found = match.find(rank);
      const Port port = found != match.end() ? *found->second : Port{.device = name, .state = PortState::kMissing};
      if (port.is_up()) {
        rail.ports[rank] = port;
      } else {
        rail.down[rank] = port;
      }
    }
  }

  PortsByRank ports_;
  std::span<const Rank> stacks_;
  bool adapters_;
  Index by_label_;
  Index by_subnet_;
  std::set<const Port*> taken_;
  RailChoice choice_;
};

bool exists_nowhere(const Rail& rail) {
  return ports_up_on(rail) == 0 &&
         std::ranges::all_of(rail.down, [](const auto& entry) { return entry.second.state == PortState::kMissing; });
}

// A bridge for containers has the same address on every host, and leads nowhere.
void disown_shared_addresses(PortsByRank& ports, std::span<const Rank> stacks) {
  std::map<std::string, std::set<Rank>> users;
  for (size_t rank = 0; rank < ports.size(); ++rank) {
    for (const Port& port : ports[rank]) users[port.address].insert(stacks[rank]);
  }
  for (std::vector<Port>& own : ports) {
    for (Port& port : own) {
      if (port.address.empty() || users[port.address].size() == 1) continue;
      port.state = PortState::kSharedAddress;
      port.address = port.subnet = "";
    }
  }
}

RailChoice interface_rails(std::span<const Node> nodes, std::span<const Rank> stacks,
                           std::span<const std::string> names) {
  const bool one_stack = std::ranges::max(stacks) == 0;
  if (one_stack && (names.empty() || (names.size() == 1 && names.front() == "lo"))) {
    const Port loopback{.device = names.empty() ? "" : "lo", .address = "127.0.0.1"};
    return {{{loopback.device, std::vector(nodes.size(), std::optional(loopback))}}};
  }
  PortsByRank ports;
  for (const Node& node : nodes) ports.push_back(node.interfaces);
  disown_shared_addresses(ports, stacks);
  RailChoice choice = RailFinder(std::move(ports), stacks, false).choose(names);
  if (const auto unknown = std::ranges::find_if(choice.tested, exists_nowhere); unknown != choice.tested.end()) {
    throw usage_error(fmt::format("no rank has an interface '{}'", unknown->name),
                      "'ip address' lists them; without a name, the fastest that are in use are tested");
  }
  if (choice.tested.empty()) {
    throw usage_error("the ranks are on different hosts, and have no addresses to reach each other by",
                      "bring up an interface on each, with an address of its own");
  }
  return choice;
}

Rail control_rail(std::span<const Node> nodes, std::span<const Rank> stacks, const std::string& name) {
  const std::vector<Rail> rails = interface_rails(nodes, stacks, {&name, name.empty() ? 0U : 1U}).tested;
  const Rail& widest = *std::ranges::max_element(rails, {}, ports_up_on);
  if (ports_up_on(widest) >= 2) return widest;
  throw usage_error(fmt::format("no two ranks have an interface '{}' that is up and has an address", widest.name),
                    "give --control-device one that all hosts have; 'ip address' lists them");
}

RailChoice adapter_rails(std::span<const Node> nodes, std::span<const Rank> stacks, const RailOptions& options) {
  const Rail control = control_rail(nodes, stacks, options.control_device);
  PortsByRank ports;
  for (const Node& node : nodes) ports.push_back(node.adapters);
  RailChoice choice = RailFinder(ports, stacks, true).choose(options.devices);
  // The user asked for this transport. If none of its ports is in use anywhere, they are faulty and not spares.
  if (choice.tested.empty() && !choice.skipped.empty()) {
    std::vector<std::string> names;
    for (const SkippedRail& rail : choice.skipped) {
      if (rail.reason == SkippedRail::Reason::kUnconfigured) names.push_back(rail.name);
    }
    if (names.size() == choice.skipped.size()) choice = RailFinder(ports, stacks, true).choose(names);
  }
  if (choice.tested.empty()) choice.tested.emplace_back();

  for (Rail& rail : choice.tested) {
    // What sysfs does not list is left to the transport, which finds it or says why not.
    if (exists_nowhere(rail)) rail = {rail.name, std::vector(nodes.size(), std::optional(Port{.device = rail.name}))};
    for (size_t rank = 0; rank < nodes.size(); ++rank) {
      std::optional<Port>& port = rail.ports[rank];
      if (!port) continue;
      if (const std::optional<Port>& meeting = control.ports[rank]) {
        port->address = meeting->address;
      } else {
        port->state = PortState::kNoControl;
        rail.down[rank] = *port;
        port.reset();
      }
    }
  }
  return choice;
}

}  // namespace

std::vector<Rank> Rail::with_arp_flux() const {
  std::vector<Rank> ranks;
  for (size_t rank = 0; rank < ports.size(); ++rank) {
    if (ports[rank] && ports[rank]->has_arp_flux) ranks.push_back(rank);
  }
  return ranks;
}

RailChoice choose_rails(std::span<const Node> nodes, std::span<const Rank> stacks, const RailOptions& options) {
  RailChoice choice =
      options.adapters ? adapter_rails(nodes, stacks, options) : interface_rails(nodes, stacks, options.devices);
  if (options.devices.empty()) pass_over_slower_rails(nodes, choice);
  for (Rail& rail : choice.tested) rail.line_rate = line_rate_of(rail, nodes, options);
  if (choice.tested.size() <= kMaxRails) return choice;
  throw usage_error(fmt::format("there are {} rails, over the limit of {}", choice.tested.size(), kMaxRails),
                    "choose some with --device");
}

}  // namespace rackgauge::mesh
