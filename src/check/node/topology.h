// The shape of a node's PCI tree: its links, the routes through it, and which devices are alike.
#pragma once

#include "inventory/pci_route.h"
#include "result/node/result.h"

namespace rackgauge::node {

// Fills in `gpus`, and the adapters' links, from what the probes read.
void describe_topology(Inventory& node);

// The GPUs without a display card, which is of another model than most and sits elsewhere in the tree.
std::vector<const PciFunction*> main_gpus(const Inventory& node);

// An HGX or DGX board, which is where NVSwitches are on PCI, has eight GPUs.
inline constexpr size_t kGpusOfABoard = 8;
bool lacks_gpus_of_a_board(const Inventory& node);

// Whether the adapter is a GPU's nearest, and the two meet below the root complex.
bool is_rail_adapter(const Inventory& node, const Adapter& adapter);

// Each function from the root port down to this one.
std::vector<const PciFunction*> branch_of(const Inventory& node, const PciFunction& function);

// A physical PCIe link. The ports inside one switch have none between them.
struct PcieLink {
  // The lesser of what its ends say; unknown if neither says.
  LinkMode mode() const;
  // The lesser of what its ends can do; unknown unless both say.
  LinkMode most() const;

  const PciFunction* port;
  const PciFunction* device;  // Or a switch's upstream port.
};

// From the function's own link up to the root.
std::vector<PcieLink> links_above(const Inventory& node, const PciFunction& function);

// None unless both are in the tree.
std::optional<inventory::PciRoute> route_of(const Inventory& node, const std::string& from, const std::string& to);

// A way on which a GPU and another GPU, or an RDMA adapter that is in use, reach each other below the root complex.
struct PeerRoute {
  const PciFunction* gpu;
  const PciFunction* peer;
  std::vector<const PciFunction*> ports;
};

std::vector<PeerRoute> peer_routes(const Inventory& node);

// The GPUs and adapters at or below a function, by their addresses and names.
std::vector<std::string> devices_under(const Inventory& node, const PciFunction& top);

// Its address without the function's number: "0000:1b:00".
inline std::string card_of(const PciFunction& function) { return function.pci.substr(0, function.pci.rfind('.')); }

// Equal for devices of one model. The functions of one card differ, since sites often use only the first.
inline std::string model_of(const PciFunction& function) {
  return function.id + function.pci.substr(std::min(function.pci.rfind('.'), function.pci.size()));
}

// Whether the device is handed to a guest, whose business it then is.
inline bool is_passed_through(const PciFunction& function) {
  return function.driver.find("vfio") != std::string::npos || function.driver == "pci-stub";
}

}  // namespace rackgauge::node
