// The state of this host's network ports: Ethernet and IPoIB interfaces, RDMA ports and UnifiedBus devices.
#pragma once

#include "base/json/fields.h"
#include "base/port_state.h"
#include "base/system_files.h"

namespace rackgauge::inventory {

// An interface, or one port of an adapter. What is not known is empty or 0.
struct Port {
  // "eth0", "mlx5_0:1".
  std::string label() const { return number == 0 ? device : device + ':' + std::to_string(number); }
  bool is_up() const { return state == PortState::kUp; }

  std::string device;
  unsigned number = 0;
  std::string address;  // For an adapter, that of its interface.
  std::string subnet;
  uint64_t mtu = 0;
  uint64_t bits_per_s = 0;
  std::string firmware;
  PortState state = PortState::kUp;
  bool is_hardware = false;   // Otherwise `bits_per_s` is only nominal.
  uint64_t link_downs = 0;    // How often the link has been lost.
  bool has_arp_flux = false;  // Another interface of the host answers ARP requests for this one's address.
  RACKGAUGE_FIELDS(device, number, address, subnet, mtu, bits_per_s, firmware, state, is_hardware, link_downs,
                   has_arp_flux)
};

// Interfaces in any state, apart from loopback and the members of bonds and bridges. Each has its first IPv4 address,
// or else its first IPv6 address that is not link-local, or else none.
std::vector<Port> read_interfaces(const SystemFiles& files);

// From the text of an RDMA port's files of those names.
PortState rdma_port_state(const std::string& state, const std::string& phys_state, std::string_view link_layer);

// Every port of every InfiniBand and RoCE adapter.
std::vector<Port> read_rdma_ports(const SystemFiles& files);

// liburma, too, knows a bonding device only by its name.
inline bool is_ub_bond(std::string_view device) { return device.starts_with("bonding"); }

// One Port for each UnifiedBus device, since the device chooses among its ports. It is up if any of them is active, and
// its rate is the sum of the active ones. A host that has a bond lists only that, because the other devices are its
// members. A bond has no ports to give it a state or a rate, so it counts as up.
std::vector<Port> read_ub_devices(const SystemFiles& files);

// The rate of a UnifiedBus port whose active_speed file holds this urma_speed_t.
std::optional<double> ub_gigabits(std::optional<double> active_speed);

}  // namespace rackgauge::inventory
