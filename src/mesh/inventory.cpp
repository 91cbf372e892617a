#include "mesh/inventory.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/fd.h"
#include "cpu/model.h"
#include "sources/ub_speed.h"

namespace rackgauge::mesh {
namespace {

namespace fs = std::filesystem;

// IB_PORT_ACTIVE and URMA_PORT_ACTIVE.
constexpr double kActive = 4;
// IB_PORT_INIT and IB_PORT_ARMED, which have the same numbers in URMA.
constexpr double kInitializing = 2;
constexpr double kArmed = 3;
// IB_PORT_PHYS_STATE_DISABLED.
constexpr double kPhysicallyDisabled = 3;

// Each has a device in sysfs, and a speed that its hypervisor makes up.
constexpr auto kParavirtualDrivers = std::to_array<std::string_view>({"virtio_net", "hv_netvsc", "vmxnet3", "vif"});

// Of "100 Gb/sec (4X EDR)" or "4: ACTIVE". 0 if there is none; the kernel's "unknown" is -1.
double leading_number(const std::string& text) { return std::max(std::strtod(text.c_str(), nullptr), 0.0); }

uint64_t count_in(const std::string& text) { return static_cast<uint64_t>(leading_number(text)); }

bool sysfs_has(const SystemFiles& files, const fs::path& relative) {
  std::error_code ignored;
  return fs::exists(files.sysfs / relative, ignored);
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::span<const uint8_t> bytes_of(const sockaddr* address) {
  if (address->sa_family == AF_INET6) return reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr.s6_addr;
  return {reinterpret_cast<const uint8_t*>(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr), sizeof(in_addr)};
}

std::string text_of(int family, const uint8_t* bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, bytes, text.data(), text.size());
  return text.data();
}

// After a colon comes the label of an address.
std::string device_of(const ifaddrs& entry) { return {entry.ifa_name, std::strcspn(entry.ifa_name, ":")}; }

Port interface_of(const ifaddrs& entry, const SystemFiles& files) {
  Port port{.device = device_of(entry), .state = PortState::kNoAddress};
  if ((entry.ifa_flags & IFF_RUNNING) == 0) port.state = PortState::kNoLink;
  if ((entry.ifa_flags & IFF_UP) == 0) port.state = PortState::kDisabled;
  const fs::path folder = fs::path("class/net") / port.device;
  port.bits_per_s = static_cast<uint64_t>(leading_number(files.read_sys(folder / "speed")) * 1e6);
  port.link_downs = count_in(files.read_sys(folder / "carrier_down_count"));

  const Fd socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  port.device.copy(request.ifr_name, IFNAMSIZ - 1);
  if (ioctl(socket.get(), SIOCGIFMTU, &request) == 0) port.mtu = request.ifr_mtu;
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  request.ifr_data = reinterpret_cast<char*>(&driver);
  if (ioctl(socket.get(), SIOCETHTOOL, &request) == 0)
    port.firmware.assign(driver.fw_version, strnlen(driver.fw_version, sizeof driver.fw_version));
  const std::string_view driver_name(driver.driver, strnlen(driver.driver, sizeof driver.driver));
  port.is_hardware = sysfs_has(files, folder / "device") && std::ranges::count(kParavirtualDrivers, driver_name) == 0;
  return port;
}

Port with_address(Port port, const ifaddrs& entry) {
  const int family = entry.ifa_addr->sa_family;
  const std::span<const uint8_t> address = bytes_of(entry.ifa_addr);
  std::array<uint8_t, sizeof(in6_addr)> subnet{};
  std::ranges::transform(address, bytes_of(entry.ifa_netmask), subnet.begin(), std::bit_and());
  port.address = text_of(family, address.data());
  port.subnet = text_of(family, subnet.data());
  if (port.state == PortState::kNoAddress) port.state = PortState::kUp;
  return port;
}

// Whether an interface that has no address is a port that could have one: not a bridge, and not a member of a bond or
// a bridge.
bool could_have_an_address(const ifaddrs& link, const SystemFiles& files) {
  const unsigned type = reinterpret_cast<const sockaddr_ll*>(link.ifa_addr)->sll_hatype;
  return (type == ARPHRD_ETHER || type == ARPHRD_INFINIBAND) &&
         !sysfs_has(files, fs::path("class/net") / link.ifa_name / "master");
}

// A bridge that waits for containers has an address and no link, and is not broken.
bool is_an_empty_bridge(const std::string& device, const SystemFiles& files) {
  const fs::path members = fs::path("class/net") / device / "brif";
  return sysfs_has(files, members) && names_in(files.sysfs / members).empty();
}

// By default Linux answers on every interface for all of the host's IPv4 addresses. A member of a VRF does not. Of each
// setting, the kernel takes the higher of the interface's and that for all.
bool answers_arp_for_others(const Port& port, const SystemFiles& files) {
  const auto setting = [&](const char* name) {
    const fs::path folder = "sys/net/ipv4/conf";
    return std::max(count_in(files.read_proc(folder / "all" / name)),
                    count_in(files.read_proc(folder / port.device / name)));
  };
  constexpr std::array<uint64_t, 3> kOnlyOwnOrNone = {1, 2, 8};
  return port.is_up() && port.address.find('.') != std::string::npos && setting("arp_filter") == 0 &&
         std::ranges::count(kOnlyOwnOrNone, setting("arp_ignore")) == 0 &&
         !sysfs_has(files, fs::path("class/net") / port.device / "master");
}

void mark_arp_flux(std::span<Port> ports, const SystemFiles& files) {
  for (Port& port : ports) {
    port.has_arp_flux = std::ranges::any_of(ports, [&](const Port& other) {
      return other.subnet == port.subnet && other.address != port.address && answers_arp_for_others(other, files);
    });
  }
}

// Each with its first IPv4 address, or else its first IPv6 address that is not link-local, or else none.
std::vector<Port> read_interfaces(const SystemFiles& files) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw errno_error("cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
  std::vector<Port> ports;
  for (const int family : {AF_INET, AF_INET6, AF_PACKET}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
      const std::string device = device_of(*entry);
      if ((entry->ifa_flags & IFF_LOOPBACK) != 0 || std::ranges::count(ports, device, &Port::device) > 0) continue;
      if (is_an_empty_bridge(device, files)) continue;
      if (family == AF_PACKET) {
        if (could_have_an_address(*entry, files)) ports.push_back(interface_of(*entry, files));
      } else if (Port port = with_address(interface_of(*entry, files), *entry); !port.address.starts_with("fe80:")) {
        ports.push_back(std::move(port));
      }
    }
  }
  mark_arp_flux(ports, files);
  return ports;
}

PortState adapter_state(double state) {
  if (state == kActive) return PortState::kUp;
  return state == kInitializing || state == kArmed ? PortState::kNotActive : PortState::kNoLink;
}

// The RoCE or IPoIB interface on the same PCI function and port. Verbs numbers ports from 1, and dev_port from 0.
std::string interface_beside(const SystemFiles& files, const fs::path& adapter, unsigned number) {
  for (const std::string& name : names_in(files.sysfs / adapter / "device/net")) {
    if (count_in(files.read_sys(adapter / "device/net" / name / "dev_port")) + 1 == number) return name;
  }
  return {};
}

std::vector<Port> read_verbs_ports(const SystemFiles& files, std::span<const Port> interfaces) {
  std::vector<Port> ports;
  for (const std::string& device : names_in(files.sysfs / "class/infiniband")) {
    const fs::path folder = fs::path("class/infiniband") / device;
    for (const std::string& number : names_in(files.sysfs / folder / "ports")) {
      const auto read = [&](const char* name) { return files.read_sys(folder / "ports" / number / name); };
      // Only RoCE's GIDs have an interface. InfiniBand's MTU is not in sysfs.
      const std::string roce = read("gid_attrs/ndevs/0");
      const auto read_roce = [&](const char* name) {
        return roce.empty() ? 0 : count_in(files.read_sys(fs::path("class/net") / roce / name));
      };
      Port port{.device = device,
                .number = static_cast<unsigned>(leading_number(number)),
                .mtu = read_roce("mtu"),
                .bits_per_s = static_cast<uint64_t>(leading_number(read("rate")) * 1e9),
                .firmware = files.read_sys(folder / "fw_ver"),
                .state = adapter_state(leading_number(read("state"))),
                .is_hardware = sysfs_has(files, folder / "device") && !sysfs_has(files, folder / "parent"),
                .link_downs = std::max(count_in(read("counters/link_downed")), read_roce("carrier_down_count"))};
      // A RoCE port says "disabled" whenever it has no link.
      if (!port.is_up() && read("link_layer") == "InfiniBand" &&
          leading_number(read("phys_state")) == kPhysicallyDisabled)
        port.state = PortState::kDisabled;
      const auto interface = std::ranges::find(
          interfaces, roce.empty() ? interface_beside(files, folder, port.number) : roce, &Port::device);
      if (interface != interfaces.end()) port.address = interface->address;
      ports.push_back(std::move(port));
    }
  }
  return ports;
}

// The device chooses among its ports, so it is up if any is active, and its rate is that of all the active ones.
std::vector<Port> read_urma_devices(const SystemFiles& files) {
  std::vector<Port> devices;
  for (const std::string& name : names_in(files.sysfs / "class/ubcore")) {
    const fs::path folder = fs::path("class/ubcore") / name;
    std::optional<Port> device;
    for (const std::string& port : names_in(files.sysfs / folder)) {
      const std::string state = port.starts_with("port") ? files.read_sys(folder / port / "state") : "";
      if (state.empty()) continue;
      if (!device) device = {.device = name, .state = PortState::kNoLink, .is_hardware = true};
      const PortState own = adapter_state(leading_number(state));
      if (!device->is_up() && own != PortState::kNoLink) device->state = own;
      const std::string speed = files.read_sys(folder / port / "active_speed");
      if (own == PortState::kUp && !speed.empty() && count_in(speed) < sources::kUbGigabits.size())
        device->bits_per_s += static_cast<uint64_t>(sources::kUbGigabits[count_in(speed)] * 1e9);
    }
    if (device) devices.push_back(std::move(*device));
  }
  return devices;
}

std::string cpu_generation(const SystemFiles& files) try {
  const cpu::CpuId id = cpu::CpuId::read(files);
  const std::string_view uarch = cpu::Model::of(id).uarch;
  return uarch == "unknown" ? id.to_string() : std::string(uarch);
} catch (const Error&) {
  return {};
}

}  // namespace

Node read_node(const Machine& machine, std::string_view transport) {
  const SystemFiles& files = machine.files;
  struct stat stack {};
  stat("/proc/self/ns/net", &stack);
  Node node{machine.host, cpu_generation(files), machine.topology.permitted().size(), stack.st_ino,
            read_interfaces(files)};
  if (transport == "verbs") node.adapters = read_verbs_ports(files, node.interfaces);
  if (transport == "urma") node.adapters = read_urma_devices(files);
  return node;
}

}  // namespace rackgauge::mesh
