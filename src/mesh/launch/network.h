// This host's IPv4 interfaces and routes, for choosing the network that MPI uses. Addresses are in the host's byte
// order.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rackgauge::mesh {

std::optional<uint32_t> parse_ipv4(std::string_view text);
std::string ipv4_text(uint32_t address);
inline bool is_loopback_address(uint32_t address) { return address >> 24 == 127; }

struct Subnet {
  // From "10.1.0.0/16".
  static std::optional<Subnet> parse(std::string_view text);

  bool contains(uint32_t other) const { return (address & mask()) == (other & mask()); }
  void widen_to(uint32_t other);
  std::string to_string() const;
  uint32_t mask() const { return bits == 0 ? 0 : ~uint32_t{0} << (32 - bits); }

  uint32_t address;
  unsigned bits;
};

// One address of an interface.
struct LocalAddress {
  bool is_loopback() const { return is_loopback_address(subnet.address); }

  std::string interface;
  Subnet subnet;  // Its `address` is the interface's own.
};

// Those of the interfaces that are up.
std::vector<LocalAddress> local_addresses();

// The address from which this host would send to that one. Nothing is sent.
std::optional<uint32_t> source_address_for(uint32_t destination);

// `networks` has commas between them, and the first that this host has counts. Each is the name of an interface, a
// subnet, or an address, which stands for the interface that reaches it.
std::optional<LocalAddress> local_address_on(std::string_view networks);

}  // namespace rackgauge::mesh
