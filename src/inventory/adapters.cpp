#include <algorithm>

#include "inventory/port.h"
#include "inventory/sysfs.h"

namespace rackgauge::inventory {
namespace {

// IB_PORT_ACTIVE and URMA_PORT_ACTIVE.
constexpr double kActive = 4;
// IB_PORT_INIT and IB_PORT_ARMED, which have the same numbers in URMA.
constexpr double kInitializing = 2;
constexpr double kArmed = 3;
// IB_PORT_PHYS_STATE_DISABLED.
constexpr double kPhysicallyDisabled = 3;

uint64_t read_count(const Entry& entry, std::string_view file) {
  return static_cast<uint64_t>(leading_number(entry.read(file)));
}

PortState adapter_state(double state) {
  if (state == kActive) return PortState::kUp;
  return state == kInitializing || state == kArmed ? PortState::kNotActive : PortState::kNoLink;
}

// The RoCE or IPoIB interface on the same PCI function and port. Verbs numbers ports from 1, and dev_port from 0.
std::string interface_beside(const Sysfs& sysfs, const Entry& adapter, unsigned number) {
  for (const Entry& interface : sysfs.interfaces_beside(adapter)) {
    if (read_count(interface, "dev_port") + 1 == number) return interface.name;
  }
  return {};
}

Port read_rdma_port(const Sysfs& sysfs, const Entry& adapter, const Entry& entry, const std::vector<Port>& interfaces) {
  Port port{.device = adapter.name,
            .number = static_cast<unsigned>(leading_number(entry.name)),
            .bits_per_s = static_cast<uint64_t>(leading_number(entry.read("rate")) * 1e9),
            .firmware = adapter.read("fw_ver"),
            .state = adapter_state(leading_number(entry.read("state"))),
            .is_hardware = adapter.has("device") && !adapter.has("parent"),
            .link_downs = read_count(entry, "counters/link_downed")};
  // Only RoCE's GIDs have an interface. InfiniBand's MTU is not in sysfs.
  const std::string roce = entry.read("gid_attrs/ndevs/0");
  if (!roce.empty()) {
    port.mtu = read_count(sysfs.interface(roce), "mtu");
    port.link_downs = std::max(port.link_downs, read_count(sysfs.interface(roce), "carrier_down_count"));
  }
  // A RoCE port says "disabled" whenever it has no link.
  if (!port.is_up() && entry.read("link_layer") == "InfiniBand" &&
      leading_number(entry.read("phys_state")) == kPhysicallyDisabled)
    port.state = PortState::kDisabled;
  const std::string name = roce.empty() ? interface_beside(sysfs, adapter, port.number) : roce;
  for (const Port& interface : interfaces) {
    if (interface.device == name) port.address = interface.address;
  }
  return port;
}

}  // namespace

std::vector<Port> read_rdma_ports(const SystemFiles& files) {
  const Sysfs sysfs(files);
  const std::vector<Port> interfaces = read_interfaces(files);
  std::vector<Port> ports;
  for (const Entry& adapter : sysfs.rdma_adapters()) {
    for (const Entry& port : sysfs.rdma_ports(adapter))
      ports.push_back(read_rdma_port(sysfs, adapter, port, interfaces));
  }
  return ports;
}

std::vector<Port> read_ub_devices(const SystemFiles& files) {
  const Sysfs sysfs(files);
  std::vector<Port> devices;
  for (const Entry& entry : sysfs.ub_devices()) {
    std::optional<Port> device;
    for (const Entry& port : sysfs.ub_ports(entry)) {
      const std::string state = port.read("state");
      if (state.empty()) continue;
      if (!device) device = {.device = entry.name, .state = PortState::kNoLink, .is_hardware = true};
      const PortState own = adapter_state(leading_number(state));
      if (!device->is_up() && own != PortState::kNoLink) device->state = own;
      const std::optional<double> gigabits = ub_gigabits(parse_number<double>(port.read("active_speed")));
      if (own == PortState::kUp && gigabits) device->bits_per_s += static_cast<uint64_t>(*gigabits * 1e9);
    }
    if (device) devices.push_back(std::move(*device));
  }
  return devices;
}

std::optional<double> ub_gigabits(std::optional<double> active_speed) {
  constexpr std::array kGigabits = {0.01, 0.1, 1.0, 2.5, 5.0, 10.0, 14.0, 25.0, 40.0, 50.0, 100.0, 200.0, 400.0, 800.0};
  const double index = active_speed.value_or(-1);
  return index >= 0 && index < kGigabits.size() ? std::optional(kGigabits[static_cast<size_t>(index)]) : std::nullopt;
}

}  // namespace rackgauge::inventory
