// What a rank knows of its own host.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "base/host_info.h"
#include "base/names.h"

namespace rackgauge::mesh {

using Rank = uint16_t;

inline constexpr size_t kMaxRanks = 32'768;

enum class PortState : uint8_t {
  kUp,
  kNoLink,
  kDisabled,
  kNoAddress,      // An interface that has a link.
  kNotActive,      // An adapter's port that has a link, as without a subnet manager.
  kSharedAddress,  // Another host has the same address.
  kNoControl,      // An adapter whose host lacks the interface on which pairs meet.
  kMissing,
};

inline constexpr auto kPortStates = std::to_array<Named<PortState>>({{"up", PortState::kUp},
                                                                     {"no-link", PortState::kNoLink},
                                                                     {"disabled", PortState::kDisabled},
                                                                     {"no-address", PortState::kNoAddress},
                                                                     {"not-active", PortState::kNotActive},
                                                                     {"shared-address", PortState::kSharedAddress},
                                                                     {"no-control", PortState::kNoControl},
                                                                     {"missing", PortState::kMissing}});

// An interface, or one port of an adapter. What is not known is empty or 0.
struct Port {
  // "eth0", "mlx5_0:1".
  std::string label() const { return number == 0 ? device : device + ':' + std::to_string(number); }
  bool is_up() const { return state == PortState::kUp; }

  std::string device;
  unsigned number = 0;
  std::string address;  // For an adapter, that of its interface; in a Rail, the one that its rank listens on.
  std::string subnet;
  uint64_t mtu = 0;
  uint64_t bits_per_s = 0;
  std::string firmware;
  PortState state = PortState::kUp;
  bool is_hardware = false;   // Otherwise `bits_per_s` is only nominal.
  uint64_t link_downs = 0;    // How often the link has been lost.
  bool has_arp_flux = false;  // Another interface of the host answers ARP requests for this one's address.
};

struct Node {
  HostInfo host;
  std::string cpu;
  size_t cpus = 0;
  uint64_t network_namespace = 0;
  std::vector<Port> interfaces;  // In any state, apart from loopback and the members of bonds and bridges.
  std::vector<Port> adapters;    // In any state, for verbs or urma.
};

}  // namespace rackgauge::mesh
