// The way from one PCI device to another, as peer-to-peer traffic between a GPU and an adapter takes it.
#pragma once

#include <array>

#include "base/names.h"
#include "inventory/sysfs.h"

namespace rackgauge::inventory {

// From nearest to farthest. The names are those of `nvidia-smi topo -m`.
enum class PciDistance {
  kOneSwitch,
  kSwitches,      // Several, but no host bridge.
  kHostBridge,    // One host bridge.
  kNumaNode,      // Host bridges of one NUMA node.
  kBetweenNodes,  // The link between sockets.
};

inline constexpr auto kPciDistances = std::to_array<Named<PciDistance>>({{"PIX", PciDistance::kOneSwitch},
                                                                         {"PXB", PciDistance::kSwitches},
                                                                         {"PHB", PciDistance::kHostBridge},
                                                                         {"NODE", PciDistance::kNumaNode},
                                                                         {"SYS", PciDistance::kBetweenNodes}});
constexpr const auto& names_of(PciDistance) { return kPciDistances; }

struct PciRoute {
  bool crosses_root_complex() const { return distance >= PciDistance::kHostBridge; }

  PciDistance distance;
  // The switches' ports on the way. Empty if the route crosses the root complex.
  std::vector<Entry> switch_ports;
};

// The function at an address such as "0000:19:00.0".
Entry pci_function(const SystemFiles& files, const std::string& address);

// Each branch is as Entry::pci_path() gives it, and is not empty.
PciRoute route_between(const std::vector<Entry>& up, const std::vector<Entry>& down, bool share_numa_node);

// Each is a PCI function, or a device such as an adapter. None unless both are in the PCI tree.
std::optional<PciRoute> pci_route(const Entry& from, const Entry& to);

struct NearestDevice {
  Entry device;
  PciRoute route;
};

// The first of the nearest. None if `from` has a route to no candidate.
std::optional<NearestDevice> nearest_device(const Entry& from, const std::vector<Entry>& candidates);

}  // namespace rackgauge::inventory
