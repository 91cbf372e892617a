// Which sizes of packet a path carries. docs/reference/link.md says how they are found.
#pragma once

#include <span>

#include "result/bench/counters.h"
#include "result/judgement.h"

namespace rackgauge {

// What probes of several sizes found. Over TCP the sizes are those of IP packets, and otherwise those of payloads.
struct PacketSizes {
  bool is_black_hole() const { return dropped_bytes.has_value(); }

  std::optional<RunEnd> from;             // None if the probes were echoes, which cannot tell the directions apart.
  uint64_t passed_bytes = 0;              // The largest that arrived.
  std::optional<uint64_t> dropped_bytes;  // A size that the sender uses, and that vanishes without an ICMP error.
  RACKGAUGE_FIELDS(from, passed_bytes, dropped_bytes)
};

// "from the client to the server".
std::string_view direction_words(RunEnd from);

// The MTU of a path that passes packets up to that size. Ports let 4 bytes more through, to leave room for a VLAN tag.
uint64_t mtu_for(uint64_t passed_bytes);

// The finding `mtu`, if any direction is a black hole. The sizes are of IP packets, or else of an adapter's payloads.
std::optional<Finding> black_hole_finding(std::span<const PacketSizes> probes, bool are_ip_packets,
                                          std::vector<std::string> hosts);

}  // namespace rackgauge
