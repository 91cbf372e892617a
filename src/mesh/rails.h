// Matches the ports of different hosts into rails, and decides which rails a scan is to test.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "mesh/node.h"

namespace rackgauge::mesh {

inline constexpr size_t kMaxRails = 64;

// One port on each rank. Every rank has its port either in `ports` or in `down`.
struct Rail {
  // The name of that rank's port, in whichever state. Empty if it has none.
  std::string label_of(Rank rank) const { return ports[rank] ? ports[rank]->label() : down.at(rank).label(); }
  // The ranks whose traffic on this rail may arrive by another port.
  std::vector<Rank> with_arp_flux() const;

  std::string name;                        // Empty for loopback, and where the transport chooses.
  std::vector<std::optional<Port>> ports;  // By rank: those that are up, each with the address to listen on.
  std::map<Rank, Port> down;
};

// A rail that exists, and is not tested.
struct SkippedRail {
  enum class Reason {
    kNotChosen,     // --device names others.
    kUnconfigured,  // No host has set it up: a spare port.
    kOneHost,       // It joins no two hosts.
    kFewHosts,      // Either only a few hosts are meant to have it, or the rest have lost it.
  };

  std::string name;
  Reason reason;
  std::vector<Rank> ranks;  // Those that have set it up.
};

inline constexpr auto kSkipReasons =
    std::to_array<Named<SkippedRail::Reason>>({{"not-chosen", SkippedRail::Reason::kNotChosen},
                                               {"unconfigured", SkippedRail::Reason::kUnconfigured},
                                               {"one-host", SkippedRail::Reason::kOneHost},
                                               {"few-hosts", SkippedRail::Reason::kFewHosts}});

struct RailWish {
  bool adapters = false;             // Else the rails are interfaces.
  std::vector<std::string> devices;  // Empty takes all that are in use on half of the ranks or more.
  std::string control_device;        // With adapters, the interface over which pairs find each other.
};

struct RailChoice {
  std::vector<Rail> tested;
  std::vector<SkippedRail> skipped;
};

// `stacks` has, for each rank, the lowest rank that shares its network stack. Throws a usage error if the ranks have
// no way to reach each other, or if no host has an interface that `wish` names.
RailChoice choose_rails(std::span<const Node> nodes, std::span<const Rank> stacks, const RailWish& wish);

}  // namespace rackgauge::mesh
