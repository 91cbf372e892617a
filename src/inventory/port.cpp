#include "inventory/port.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/fd.h"
#include "inventory/sysfs.h"

namespace rackgauge::inventory {
namespace {

// Each has a device in sysfs, and a speed that its hypervisor makes up.
constexpr auto kParavirtualDrivers = std::to_array<std::string_view>({"virtio_net", "hv_netvsc", "vmxnet3", "vif"});

std::span<const uint8_t> address_bytes(const sockaddr* address) {
  if (address->sa_family == AF_INET6) return reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr.s6_addr;
  return {reinterpret_cast<const uint8_t*>(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr), sizeof(in_addr)};
}

std::string format_address(int family, const uint8_t* bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, bytes, text.data(), text.size());
  return text.data();
}

// The name of an address may go on with a colon and a label, as in "eth0:1".
std::string interface_name(const ifaddrs& entry) { return {entry.ifa_name, std::strcspn(entry.ifa_name, ":")}; }

uint64_t read_count(const Entry& entry, std::string_view file) {
  return static_cast<uint64_t>(leading_number(entry.read(file)));
}

Port read_interface(const ifaddrs& entry, const SystemFiles& files) {
  Port port{.device = interface_name(entry), .state = PortState::kNoAddress};
  if ((entry.ifa_flags & IFF_RUNNING) == 0) port.state = PortState::kNoLink;
  if ((entry.ifa_flags & IFF_UP) == 0) port.state = PortState::kDisabled;
  const Entry interface = Sysfs(files).interface(port.device);
  port.bits_per_s = static_cast<uint64_t>(link_megabits(interface.read("speed")).value_or(0) * 1e6);
  port.link_downs = read_count(interface, "carrier_down_count");

  const Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  port.device.copy(request.ifr_name, IFNAMSIZ - 1);
  if (ioctl(socket.get(), SIOCGIFMTU, &request) == 0) port.mtu = request.ifr_mtu;
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  request.ifr_data = reinterpret_cast<char*>(&driver);
  if (ioctl(socket.get(), SIOCETHTOOL, &request) == 0)
    port.firmware.assign(driver.fw_version, strnlen(driver.fw_version, sizeof driver.fw_version));
  const std::string_view driver_name(driver.driver, strnlen(driver.driver, sizeof driver.driver));
  port.is_hardware = interface.has("device") && std::ranges::count(kParavirtualDrivers, driver_name) == 0;
  return port;
}

Port with_address(Port port, const ifaddrs& entry) {
  const int family = entry.ifa_addr->sa_family;
  const std::span<const uint8_t> address = address_bytes(entry.ifa_addr);
  std::array<uint8_t, sizeof(in6_addr)> subnet{};
  std::ranges::transform(address, address_bytes(entry.ifa_netmask), subnet.begin(), std::bit_and());
  port.address = format_address(family, address.data());
  port.subnet = format_address(family, subnet.data());
  if (port.state == PortState::kNoAddress) port.state = PortState::kUp;
  return port;
}

// Whether an interface that has no address is a port that could have one: not a bridge, and not a member of a bond or
// a bridge.
bool could_have_an_address(const ifaddrs& link, const SystemFiles& files) {
  const unsigned type = reinterpret_cast<const sockaddr_ll*>(link.ifa_addr)->sll_hatype;
  return (type == ARPHRD_ETHER || type == ARPHRD_INFINIBAND) && !Sysfs(files).interface(link.ifa_name).has("master");
}

// A bridge that waits for containers has an address and no link, and is not broken.
bool is_an_empty_bridge(const std::string& device, const SystemFiles& files) {
  const Sysfs sysfs(files);
  const Entry interface = sysfs.interface(device);
  return interface.has("brif") && sysfs.bridge_members(interface).empty();
}

// By default Linux answers on every interface for all of the host's IPv4 addresses. A member of a VRF does not. For
// each sysctl, the kernel takes the higher of the interface's value and the one under conf/all.
bool answers_arp_for_others(const Port& port, const SystemFiles& files) {
  const auto setting = [&](const char* name) {
    const std::filesystem::path folder = "sys/net/ipv4/conf";
    return std::max(leading_number(files.read_proc(folder / "all" / name)),
                    leading_number(files.read_proc(folder / port.device / name)));
  };
  constexpr std::array<double, 3> kOnlyOwnOrNone = {1, 2, 8};
  return port.is_up() && port.address.find('.') != std::string::npos && setting("arp_filter") == 0 &&
         std::ranges::count(kOnlyOwnOrNone, setting("arp_ignore")) == 0 &&
         !Sysfs(files).interface(port.device).has("master");
}

// IB_PORT_ACTIVE and URMA_PORT_ACTIVE.
constexpr double kActive = 4;
// IB_PORT_INIT and IB_PORT_ARMED, which have the same numbers in URMA.
constexpr double kInitializing = 2;
constexpr double kArmed = 3;
// IB_PORT_PHYS_STATE_DISABLED.
constexpr double kPhysicallyDisabled = 3;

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
            .state = rdma_port_state(entry.read("state"), entry.read("phys_state"), entry.read("link_layer")),
            .is_hardware = adapter.has("device") && !adapter.has("parent"),
            .link_downs = read_count(entry, "counters/link_downed")};
  // Only RoCE's GIDs have an interface. InfiniBand's MTU is not in sysfs.
  const std::string roce = entry.read("gid_attrs/ndevs/0");
  if (!roce.empty()) {
    port.mtu = read_count(sysfs.interface(roce), "mtu");
    port.link_downs = std::max(port.link_downs, read_count(sysfs.interface(roce), "carrier_down_count"));
  }
  const std::string name = roce.empty() ? interface_beside(sysfs, adapter, port.number) : roce;
  for (const Port& interface : interfaces) {
    if (interface.device == name) port.address = interface.address;
  }
  return port;
}

}  // namespace

std::vector<Port> read_interfaces(const SystemFiles& files) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw errno_error("cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
  std::vector<Port> ports;
  for (const int family : {AF_INET, AF_INET6, AF_PACKET}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
      const std::string device = interface_name(*entry);
      if ((entry->ifa_flags & IFF_LOOPBACK) != 0 || std::ranges::count(ports, device, &Port::device) > 0) continue;
      if (is_an_empty_bridge(device, files)) continue;
      if (family == AF_PACKET) {
        if (could_have_an_address(*entry, files)) ports.push_back(read_interface(*entry, files));
      } else if (Port port = with_address(read_interface(*entry, files), *entry); !port.address.starts_with("fe80:")) {
        ports.push_back(std::move(port));
      }
    }
  }
  for (Port& port : ports) {
    port.has_arp_flux = std::ranges::any_of(ports, [&](const Port& other) {
      return other.subnet == port.subnet && other.address != port.address && answers_arp_for_others(other, files);
    });
  }
  return ports;
}

PortState rdma_port_state(const std::string& state, const std::string& phys_state, std::string_view link_layer) {
  const PortState logical = adapter_state(leading_number(state));
  // A RoCE port says "disabled" whenever it has no link.
  const bool is_disabled = link_layer == "InfiniBand" && leading_number(phys_state) == kPhysicallyDisabled;
  return logical != PortState::kUp && is_disabled ? PortState::kDisabled : logical;
}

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
  const std::vector<Entry> entries = sysfs.ub_devices();
  for (const Entry& entry : entries) {
    if (is_ub_bond(entry.name)) devices.push_back({.device = entry.name, .is_hardware = true});
  }
  if (!devices.empty()) return devices;
  for (const Entry& entry : entries) {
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
