#include "inventory/pci_route.h"

#include <algorithm>

namespace rackgauge::inventory {
namespace {

// A root port's folder is in its host bridge's, such as "pci0000:15".
std::filesystem::path host_bridge_of(const Entry& root_port) {
  return std::filesystem::path(root_port.folder).parent_path().parent_path();
}

}  // namespace

Entry pci_function(const SystemFiles& files, const std::string& address) {
  return {address, (files.sysfs / "bus/pci/devices" / address).string() + '/'};
}

PciRoute route_between(const std::vector<Entry>& up, const std::vector<Entry>& down, bool share_numa_node) {
  const size_t shared = std::ranges::mismatch(up, down, {}, &Entry::name, &Entry::name).in1 - up.begin();
  if (shared == 0) {
    if (host_bridge_of(up.front()) == host_bridge_of(down.front())) return PciRoute{PciDistance::kHostBridge};
    return PciRoute{share_numa_node ? PciDistance::kNumaNode : PciDistance::kBetweenNodes};
  }
  std::vector<Entry> ports;
  for (const std::vector<Entry>* branch : {&up, &down}) {
    for (size_t depth = shared; depth + 1 < branch->size(); ++depth) ports.push_back((*branch)[depth]);
  }
  // Traffic enters a switch by one port and leaves by another.
  return PciRoute{ports.size() <= 2 ? PciDistance::kOneSwitch : PciDistance::kSwitches, std::move(ports)};
}

std::optional<PciRoute> pci_route(const Entry& from, const Entry& to) {
  const std::vector<Entry> up = from.pci_path();
  const std::vector<Entry> down = to.pci_path();
  if (up.empty() || down.empty()) return std::nullopt;
  return route_between(up, down, from.numa_node() == to.numa_node());
}

std::optional<NearestDevice> nearest_device(const Entry& from, const std::vector<Entry>& candidates) {
  std::optional<NearestDevice> nearest;
  for (const Entry& candidate : candidates) {
    std::optional<PciRoute> route = pci_route(from, candidate);
    if (route && (!nearest || route->distance < nearest->route.distance)) nearest = {candidate, std::move(*route)};
  }
  return nearest;
}

}  // namespace rackgauge::inventory
