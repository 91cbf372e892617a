// Finds ACS redirection on the switch ports between a GPU and its peers. It sends their traffic up to the root complex
// and back. On other ports it does no harm, and a hypervisor needs it.
#include <fmt/format.h>

#include <set>

#include "check/node/registry.h"
#include "check/node/topology.h"

namespace rackgauge::node {

void check_acs(Findings& out) {
  const Inventory& node = out.node;
  if (!node.identity.hypervisor.empty()) return out.absent("a virtual machine needs ACS");
  const std::vector<PeerRoute> routes = peer_routes(node);
  if (routes.empty()) return out.absent("no GPU shares a PCIe switch with an RDMA adapter or another GPU");

  struct Redirection {
    std::set<std::string> ports;
    About peers;
  };
  std::map<std::string, Redirection> switches;
  About unknown{"ACS", {"acs"}};
  for (const PeerRoute& route : routes) {
    for (const PciFunction* const port : route.ports) {
      if (!port->acs_redirects && port->answers && !port->is_suspended) unknown = unknown.with({port->pci});
      if (port->acs_redirects != true) continue;
      Redirection& found = switches[port->parent];
      found.ports.insert(port->pci);
      found.peers =
          found.peers.with(out.function(route.gpu->pci).subjects).with(out.function(route.peer->pci).subjects);
    }
  }
  for (const auto& [address, found] : switches) {
    out.error("acs",
              About{"PCIe switch " + address, {found.ports.begin(), found.ports.end()}}.with({address}).affecting(
                  found.peers.subjects),
              fmt::format("ACS on {} sends the traffic between {} through the root complex",
                          fmt::join(found.ports, " and "), fmt::join(found.peers.subjects, ", ")),
              "turn ACS off in the BIOS, or with 'setpci -s PORT ECAP_ACS+6.w=0' after each boot");
  }
  if (unknown.subjects.size() > 1 && !out.has_unread) {
    out.undecided(
        kUnreadCode, unknown,
        fmt::format("the setting of {} is unknown, because that part of the PCI configuration space could not be read",
                    counted(unknown.subjects.size() - 1, "switch port")),
        node.is_copy ? "copy the node's files as root" : "run as root");
  }
}

}  // namespace rackgauge::node
