#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "mesh/verdict/yardstick.h"

namespace rackgauge::mesh {

enum class Side { kUnknown, kHost, kNetwork };

inline constexpr auto kSides =
    std::to_array<Named<Side>>({{"unknown", Side::kUnknown}, {"host", Side::kHost}, {"network", Side::kNetwork}});

// What is wrong with a suspect. Its name is the code of the finding.
enum class Defect : uint8_t {
  kRailDown,
  kLostRank,
  kUnreachable,
  kFlapping,
  kFailed,
  kPortRate,
  kLoss,
  kBusyHost,
  kMissedLimit,
  kLowBandwidth,
  kHighLatency,
};

inline constexpr auto kDefects = std::to_array<Named<Defect>>({{"rail-down", Defect::kRailDown},
                                                               {"run-failed", Defect::kLostRank},
                                                               {"unreachable", Defect::kUnreachable},
                                                               {"flapping", Defect::kFlapping},
                                                               {"pair-failed", Defect::kFailed},
                                                               {"port-rate", Defect::kPortRate},
                                                               {"loss", Defect::kLoss},
                                                               {"busy-host", Defect::kBusyHost},
                                                               {"limit-missed", Defect::kMissedLimit},
                                                               {"low-bandwidth", Defect::kLowBandwidth},
                                                               {"high-latency", Defect::kHighLatency}});

struct Suspect {
  // With the devices of those ranks on that rail.
  static Suspect on_rail(const Fleet& fleet, std::vector<Rank> ranks, size_t rail, Defect defect);

  bool is_node() const { return ranks.size() == 1; }
  // Only for a node that is bad with all its partners, and whose defect has no simpler remedy.
  bool is_to_be_replaced() const;

  std::vector<Rank> ranks;           // One for a node; two, in rising order, for a link.
  std::vector<std::string> devices;  // A node's on each bad rail; a link's at each end.
  std::string reason;
  Side side = Side::kUnknown;
  std::string evidence;         // For that side.
  bool partial = false;         // A node that is sound with other partners, or when it has no competition.
  std::set<Rank> bad_partners;  // Of a partial one.
  Defect defect = Defect::kLowBandwidth;
  uint8_t rail = 0;  // The first, if it is bad on several.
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
