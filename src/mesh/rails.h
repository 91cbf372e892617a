// Matches the ports of different hosts into rails, and decides which rails a scan is to test.
#pragma once

#include "mesh/node.h"

namespace rackgauge::mesh {

inline constexpr size_t kMaxRails = 64;

// One port on each rank. Every rank has its port either in `ports` or in `down`.
struct Rail {
  // The name of that rank's port, in whichever state. Empty if it has none.
  std::string port_label(Rank rank) const { return ports[rank] ? ports[rank]->label() : down.at(rank).label(); }
  // For use in a sentence.
  std::string title() const { return name.empty() ? "the rail" : name; }
  bool has_expected_rate() const { return line_rate && line_rate->is_expected(); }
  // In bits, and as a share of the line rate if there is one.
  std::string bandwidth_words(double bytes_per_s) const;
  // The ranks whose traffic on this rail may arrive by another port.
  std::vector<Rank> with_arp_flux() const;

  std::string name;                        // Empty for loopback, and where the transport chooses.
  std::vector<std::optional<Port>> ports;  // By rank: those that are up, each with the address to listen on.
  std::map<Rank, Port> down;
  // Not 0 if the rail is slower on every host than another one with the same kind of card, and no name chose it.
  uint64_t bits_per_s_of_same_cards = 0;
  std::optional<LineRate> line_rate;
};

struct RailOptions {
  bool adapters = false;             // Else the rails are interfaces.
  std::vector<std::string> devices;  // Empty takes the fastest of those that are in use on half of the ranks or more.
  std::string control_device;        // With adapters, the interface over which pairs find each other.
  // For the line rate.
  std::optional<double> expected_bits_per_s;
  bool uses_tcp = true;
  bool is_bidirectional = false;
  std::optional<uint64_t> path_mtu;  // --mtu.
};

struct RailChoice {
  std::vector<Rail> tested;
  std::vector<SkippedRail> skipped;
};

// The payload of a full RDMA packet. `port_mtu` is the lower of the ports' interfaces', and `path_mtu` is --mtu.
uint64_t rdma_packet_payload(uint64_t port_mtu, std::optional<uint64_t> path_mtu);

// The expected rate, or else that of most of the rail's ports. None for virtual ports.
std::optional<LineRate> line_rate_of(const Rail& rail, std::span<const Node> nodes, const RailOptions& options);

// `stacks` has, for each rank, the lowest rank that shares its network stack. Throws a usage error if the ranks have
// no way to reach each other, or if no host has an interface that `options` names.
RailChoice choose_rails(std::span<const Node> nodes, std::span<const Rank> stacks, const RailOptions& options);

}  // namespace rackgauge::mesh
