#include "mesh/inventory.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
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

// Of "100 Gb/sec (4X EDR)" or "4: ACTIVE". 0 if there is none; the kernel's "unknown" is -1.
double leading_number(const std::string& text) { return std::max(std::strtod(text.c_str(), nullptr), 0.0); }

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

Port interface_of(const ifaddrs& entry, const SystemFiles& files) {
  const int family = entry.ifa_addr->sa_family;
  const std::span<const uint8_t> address = bytes_of(entry.ifa_addr);
  std::array<uint8_t, sizeof(in6_addr)> subnet{};
  std::ranges::transform(address, bytes_of(entry.ifa_netmask), subnet.begin(), std::bit_and());
  // After a colon comes the label of an address.
  Port port{.device = std::string(entry.ifa_name, std::strcspn(entry.ifa_name, ":")),
            .address = text_of(family, address.data()),
            .subnet = text_of(family, subnet.data())};
  port.bits_per_s = static_cast<uint64_t>(leading_number(files.read_sys("class/net/" + port.device + "/speed")) * 1e6);

  const Fd socket(::socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  port.device.copy(request.ifr_name, IFNAMSIZ - 1);
  if (ioctl(socket.get(), SIOCGIFMTU, &request) == 0) port.mtu = request.ifr_mtu;
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  request.ifr_data = reinterpret_cast<char*>(&driver);
  if (ioctl(socket.get(), SIOCETHTOOL, &request) == 0)
    port.firmware.assign(driver.fw_version, strnlen(driver.fw_version, sizeof driver.fw_version));
  return port;
}

// Each with its first IPv4 address, or else its first IPv6 address that is not link-local.
std::vector<Port> read_interfaces(const SystemFiles& files) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw errno_error("cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> list(first, freeifaddrs);
  std::vector<Port> ports;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
      if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
      if ((entry->ifa_flags & (IFF_UP | IFF_RUNNING | IFF_LOOPBACK)) != (IFF_UP | IFF_RUNNING)) continue;
      Port port = interface_of(*entry, files);
      if (!port.address.starts_with("fe80:") && std::ranges::count(ports, port.device, &Port::device) == 0)
        ports.push_back(std::move(port));
    }
  }
  return ports;
}

std::vector<Port> read_verbs_ports(const SystemFiles& files) {
  std::vector<Port> ports;
  for (const std::string& device : names_in(files.sysfs / "class/infiniband")) {
    const fs::path folder = fs::path("class/infiniband") / device;
    for (const std::string& number : names_in(files.sysfs / folder / "ports")) {
      const auto read = [&](const char* name) { return files.read_sys(folder / "ports" / number / name); };
      if (leading_number(read("state")) != kActive) continue;
      // Only RoCE has an interface. InfiniBand's MTU is not in sysfs.
      const std::string mtu = files.read_sys("class/net/" + read("gid_attrs/ndevs/0") + "/mtu");
      ports.push_back({.device = device,
                       .number = static_cast<unsigned>(leading_number(number)),
                       .mtu = static_cast<uint64_t>(leading_number(mtu)),
                       .bits_per_s = static_cast<uint64_t>(leading_number(read("rate")) * 1e9),
                       .firmware = files.read_sys(folder / "fw_ver")});
    }
  }
  return ports;
}

// The device chooses among its ports, so its rate is that of all the active ones.
std::vector<Port> read_urma_devices(const SystemFiles& files) {
  std::vector<Port> devices;
  for (const std::string& device : names_in(files.sysfs / "class/ubcore")) {
    const fs::path folder = fs::path("class/ubcore") / device;
    std::optional<double> gigabits;
    for (const std::string& port : names_in(files.sysfs / folder)) {
      if (!port.starts_with("port") || leading_number(files.read_sys(folder / port / "state")) != kActive) continue;
      const std::string speed = files.read_sys(folder / port / "active_speed");
      const auto index = static_cast<size_t>(leading_number(speed));
      const bool known = !speed.empty() && index < sources::kUbGigabits.size();
      gigabits = gigabits.value_or(0) + (known ? sources::kUbGigabits[index] : 0);
    }
    if (gigabits) devices.push_back({.device = device, .bits_per_s = static_cast<uint64_t>(*gigabits * 1e9)});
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
  if (transport == "verbs") node.adapters = read_verbs_ports(files);
  if (transport == "urma") node.adapters = read_urma_devices(files);
  return node;
}

}  // namespace rackgauge::mesh
