#include "mesh/launch/network.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <bit>
#include <memory>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

namespace rackgauge::mesh {

std::optional<uint32_t> parse_ipv4(std::string_view text) {
  in_addr address{};
  if (inet_pton(AF_INET, std::string(text).c_str(), &address) != 1) return std::nullopt;
  return ntohl(address.s_addr);
}

std::string ipv4_text(uint32_t address) {
  return fmt::format("{}.{}.{}.{}", address >> 24, address >> 16 & 0xff, address >> 8 & 0xff, address & 0xff);
}

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '/');
  if (parts.size() != 2) return std::nullopt;
  const std::optional<uint32_t> first = parse_ipv4(parts[0]);
  const std::optional<unsigned> length = parse_number<unsigned>(parts[1]);
  if (!first || !length || *length > 32) return std::nullopt;
  return Subnet{*first, *length};
}

void Subnet::widen_to(uint32_t other) { bits = std::min<unsigned>(bits, std::countl_zero(address ^ other)); }

std::string Subnet::to_string() const { return fmt::format("{}/{}", ipv4_text(address & mask()), bits); }

std::vector<LocalAddress> local_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw errno_error("cannot list this host's addresses");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  const auto number = [](const sockaddr* address) {
    return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr);
  };
  std::vector<LocalAddress> all;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET || (entry->ifa_flags & IFF_UP) == 0)
      continue;
    const auto bits = static_cast<unsigned>(std::popcount(number(entry->ifa_netmask)));
    all.push_back({entry->ifa_name, {number(entry->ifa_addr), bits}});
  }
  return all;
}

std::optional<uint32_t> source_address_for(uint32_t destination) {
  constexpr uint16_t kAnyPort = 9;
  const Fd probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(kAnyPort), .sin_addr = {htonl(destination)}};
  auto* const general = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  if (!probe.valid() || connect(probe.get(), general, length) != 0 || getsockname(probe.get(), general, &length) != 0)
    return std::nullopt;
  return ntohl(address.sin_addr.s_addr);
}

std::optional<LocalAddress> local_address_on(std::string_view networks) {
  const std::vector<LocalAddress> all = local_addresses();
  for (const std::string_view network : split(networks, ',')) {
    const std::optional<Subnet> subnet = Subnet::parse(network);
    const std::optional<uint32_t> destination = parse_ipv4(network);
    const std::optional<uint32_t> source = destination ? source_address_for(*destination) : std::nullopt;
    for (const LocalAddress& local : all) {
      if (subnet ? subnet->contains(local.subnet.address)
                 : source == local.subnet.address || local.interface == network)
        return local;
    }
  }
  return std::nullopt;
}

}  // namespace rackgauge::mesh
