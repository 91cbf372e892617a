// PCIe Access Control Services. A switch port with ACS redirection sends peer-to-peer traffic up to the root complex.
#pragma once

#include "inventory/pci_route.h"

namespace rackgauge::inventory {

inline constexpr size_t kConfigSpaceBytes = 0x1000;

// Whether a function with this configuration space redirects requests or completions. None if the space is cut short,
// as Linux cuts it to 64 bytes for all but root.
std::optional<bool> acs_redirects(std::string_view config);

struct AcsState {
  std::vector<std::string> redirecting_ports;  // Their PCI addresses.
  bool is_complete = true;                     // Every port's setting could be read.
};

AcsState read_acs(const PciRoute& route);

}  // namespace rackgauge::inventory
