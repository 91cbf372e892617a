#include "mesh/map/switch_map.h"

#include <fmt/format.h>

#include "base/host_list.h"
#include "base/safe_text.h"

namespace rackgauge::mesh {
namespace {

// The ranks of a job, by each name that a map may have for their host.
class HostIndex {
 public:
  explicit HostIndex(std::span<const std::string> hosts) {
    std::map<std::string, std::set<std::string>> by_short_name;
    for (size_t rank = 0; rank < hosts.size(); ++rank) {
      const std::string name = to_lower(hosts[rank]);
      ranks_[name].push_back(rank);
      by_short_name[std::string(short_host_name(name))].insert(name);
    }
    for (const auto& [short_name, names] : by_short_name) {
      if (names.size() == 1) full_names_[short_name] = *names.begin();
    }
  }

  std::span<const Rank> ranks_on(std::string_view host) const {
    const std::string name = to_lower(host);
    if (const auto found = ranks_.find(name); found != ranks_.end()) return found->second;
    const auto full = full_names_.find(std::string(short_host_name(name)));
    // Two names that both have a domain, and differ, are two hosts.
    if (full == full_names_.end() || (full->first != name && full->first != full->second)) return {};
    return ranks_.at(full->second);
  }

 private:
  std::map<std::string, std::vector<Rank>> ranks_;
  std::map<std::string, std::string> full_names_;
};

// Each switch comes after its children.
std::vector<size_t> leaves_first(const SwitchMap& map) {
  std::vector<size_t> order;
  std::vector<size_t> waits_for(map.size());
  std::vector<std::vector<size_t>> parents(map.size());
  for (size_t index = 0; index < map.size(); ++index) {
    waits_for[index] = map[index].children.size();
    if (waits_for[index] == 0) order.push_back(index);
    for (const size_t child : map[index].children) parents[child].push_back(index);
  }
  for (size_t next = 0; next < order.size(); ++next) {
    for (const size_t parent : parents[order[next]]) {
      if (--waits_for[parent] == 0) order.push_back(parent);
    }
  }
  return order;
}

// The rail that the map means by `device`: "mlx5_0" stands for "mlx5_0:1" too.
std::optional<std::string> rail_named(const std::string& device, std::span<const std::string> rails) {
  const std::string name = to_lower(device);
  const auto found = std::ranges::find_if(rails, [&](const std::string& rail) {
    return to_lower(rail) == name || to_lower(rail.substr(0, rail.find(':'))) == name;
  });
  return device.empty() || found == rails.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

std::vector<std::string> expand_mapped_list(std::string_view list, size_t& total) {
  std::vector<std::string> names = expand_host_list(list);
  total += names.size();
  if (total <= kMostMappedPorts) return names;
  throw usage_error(fmt::format("the switches list more than {} names", kMostMappedPorts), "leave out other clusters");
}

SwitchMap parse_switch_map(std::string_view text) {
  const bool is_conf = std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    const std::string key = to_lower(trim(line.substr(0, line.find('='))));
    return line.find('=') != std::string_view::npos && (key == "switchname" || key == "blockname");
  });
  SwitchMap map = is_conf ? parse_topology_conf(text) : parse_switch_table(text);
  if (std::ranges::all_of(map, [](const MappedSwitch& one) { return one.hosts.empty(); }))
    throw usage_error("it puts no host on a switch", "list each host with its switch");
  return map;
}

std::vector<Switch> place_on_switches(const SwitchMap& map, std::span<const std::string> hosts,
                                      std::span<const std::string> rails) {
  const HostIndex index(hosts);
  // A column of rails that names none of the job's rails numbers them in some other way, and is ignored.
  const bool knows_rails =
      std::ranges::any_of(map, [&](const MappedSwitch& one) { return rail_named(one.device, rails).has_value(); });
  std::vector<std::vector<Rank>> below(map.size());
  std::vector<Switch> switches;
  size_t ports = 0;
  for (const size_t place : leaves_first(map)) {
    const MappedSwitch& one = map[place];
    std::vector<bool> is_below(hosts.size());
    const auto add = [&](std::span<const Rank> ranks) {
      for (const Rank rank : ranks) {
        if (!is_below[rank]) below[place].push_back(rank);
        is_below[rank] = true;
      }
    };
    for (const std::string& host : one.hosts) add(index.ranks_on(host));
    for (const size_t child : one.children) add(below[child]);
    std::ranges::sort(below[place]);
    // Each spine of a fat tree has all the hosts below it, and no uplink to be blamed.
    const bool is_spine = one.hosts.empty() && below[place].size() == hosts.size();
    const std::optional<std::string> rail = rail_named(one.device, rails);
    if (below[place].empty() || is_spine || (knows_rails && !rail && !one.device.empty())) continue;
    ports += below[place].size();
    if (ports > kMostMappedPorts) {
      throw usage_error(fmt::format("--topology has more than {} ranks below its switches", kMostMappedPorts),
                        "list only one of the switches that have the same children");
    }
    switches.push_back({one.name, rail.value_or(""), below[place]});
  }
  if (!switches.empty()) return switches;
  const auto leaf = std::ranges::find_if(map, [](const MappedSwitch& one) { return !one.hosts.empty(); });
  throw usage_error(fmt::format("--topology has none of this job's hosts, such as '{}': it has '{}'",
                                terminal_text(hosts.front()), leaf == map.end() ? "" : leaf->hosts.front()),
                    "name the hosts as `hostname` does on them; in a table without headings, the host comes first");
}

}  // namespace rackgauge::mesh
