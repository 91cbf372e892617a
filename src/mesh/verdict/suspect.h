#pragma once

#include <span>
#include <string>
#include <vector>

#include "mesh/verdict/yardstick.h"

namespace rackgauge::mesh {

enum class Side { kUnknown, kHost, kNetwork };

inline constexpr auto kSides =
    std::to_array<Named<Side>>({{"unknown", Side::kUnknown}, {"host", Side::kHost}, {"network", Side::kNetwork}});

struct Suspect {
  bool is_node() const { return ranks.size() == 1; }

  std::vector<Rank> ranks;           // One for a node, two for a link.
  std::vector<std::string> devices;  // A node's on each bad rail; a link's at each end.
  std::string reason;
  Side side = Side::kUnknown;
  std::string evidence;  // For that side.
  bool partial = false;  // A node that is sound with other partners, or when it has no competition.
};

// What is wrong with a node or link, in words, and on which side it lies.
class Describer {
 public:
  Describer(const Fleet& fleet, const Cells& cells, const Yardstick& yardstick)
      : fleet_(fleet), cells_(cells), yardstick_(yardstick) {}

  // `faulty` are its cells that fell short, on one rail; `extent` says how often that was.
  Suspect describe(std::vector<Rank> ranks, std::vector<const Cell*> faulty, const std::string& extent) const;

 private:
  std::string symptom_of(const Cell& cell) const;
  void take_side(Suspect& suspect, std::span<const Cell* const> faulty, const Cell& typical) const;

  const Fleet& fleet_;
  const Cells& cells_;
  const Yardstick& yardstick_;
};

}  // namespace rackgauge::mesh
