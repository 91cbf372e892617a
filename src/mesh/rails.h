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
  // The ranks whose traffic on this rail may arrive by another port.
  std::vector<Rank> with_arp_flux() const;

  std::string name;                        // Empty for loopback, and where the transport chooses.
  std::vector<std::optional<Port>> ports;  // By rank: those that are up, each with the address to listen on.
  std::map<Rank, Port> down;
  // Not 0 if the rail is slower on every host than another one with the same kind of card, and no name chose it.
  uint64_t bits_per_s_of_same_cards = 0;
};

struct RailOptions {
  bool adapters = false;             // Else the rails are interfaces.
  std::vector<std::string> devices;  // Empty takes the fastest of those that are in use on half of the ranks or more.
  std::string control_device;        // With adapters, the interface over which pairs find each other.
};

struct RailChoice {
  std::vector<Rail> tested;
  std::vector<SkippedRail> skipped;
};

// `stacks` has, for each rank, the lowest rank that shares its network stack. Throws a usage error if the ranks have
// no way to reach each other, or if no host has an interface that `options` names.
RailChoice choose_rails(std::span<const Node> nodes, std::span<const Rank> stacks, const RailOptions& options);

}  // namespace rackgauge::mesh
