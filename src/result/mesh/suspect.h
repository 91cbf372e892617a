// The causes that a scan names.
#pragma once

#include <set>

#include "result/mesh/path_row.h"

namespace rackgauge::mesh {

enum class Side { kUnknown, kHost, kNetwork };

inline constexpr auto kSides =
    std::to_array<Named<Side>>({{"unknown", Side::kUnknown}, {"host", Side::kHost}, {"network", Side::kNetwork}});
constexpr const auto& names_of(Side) { return kSides; }

// What is wrong with a suspect. Its name is the code of the finding.
enum class Defect : uint8_t {
  kRailDown,
  kLostRank,
  kUnreachable,
  kFlapping,
  kFailed,
  kMtu,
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
                                                               {"mtu", Defect::kMtu},
                                                               {"port-rate", Defect::kPortRate},
                                                               {"loss", Defect::kLoss},
                                                               {"busy-host", Defect::kBusyHost},
                                                               {"limit-missed", Defect::kMissedLimit},
                                                               {"low-bandwidth", Defect::kLowBandwidth},
                                                               {"high-latency", Defect::kHighLatency}});
constexpr const auto& names_of(Defect) { return kDefects; }

enum class SuspectKind : uint8_t {
  kRail,    // All of its paths.
  kCut,     // The paths between two groups of ranks, each of which is healthy internally.
  kSwitch,  // Every path of the hosts that a map has on one switch.
  kNode,
  kLink,
};

inline constexpr auto kSuspectKinds = std::to_array<Named<SuspectKind>>({{"rail", SuspectKind::kRail},
                                                                         {"cut", SuspectKind::kCut},
                                                                         {"switch", SuspectKind::kSwitch},
                                                                         {"node", SuspectKind::kNode},
                                                                         {"link", SuspectKind::kLink}});
constexpr const auto& names_of(SuspectKind) { return kSuspectKinds; }

// One cause of paths that fell short.
struct Suspect {
  bool is_node() const { return kind == SuspectKind::kNode; }
  bool is_link() const { return kind == SuspectKind::kLink; }

  SuspectKind kind = SuspectKind::kNode;
  std::vector<Rank> ranks;  // In rising order. Of a cut, the first of its groups.
  // Of a cut: the ranks behind it, and those on its other side. Of a rail: the groups that are healthy internally, if
  // any.
  std::vector<std::vector<Rank>> groups;
  std::vector<std::string> hosts;     // Of `ranks`.
  std::vector<std::string> devices;   // A node's on each bad rail; a link's at each end; otherwise the rail.
  std::vector<std::string> switches;  // By the map: the switch whose uplink a cut is, or both ends of it.
  std::string reason;
  Side side = Side::kUnknown;
  std::string evidence;  // For that side.
  // A node that is healthy with other partners, or when it has no competition; a cut that only some paths suffer from.
  bool partial = false;
  bool is_unconfirmed = false;  // The run ended before it was retested.
  std::string cited;            // What the reason says of a node's check.
  std::set<Rank> bad_partners;  // Of a partial node.
  Defect defect = Defect::kLowBandwidth;
  // Where to see it: the rail's name, the step (from 1; 0 if no measurement shows it), and the figure.
  std::string rail_name;
  unsigned step = 0;
  Symptom symptom = Symptom::kNone;
  float factor = 0;                // The ratio by which that figure is off; 0 if it has none.
  uint8_t rail = 0;                // The first, if it is bad on several.
  std::optional<Culprit> culprit;  // Of a busy host.
  RACKGAUGE_FIELDS(open_ended(kind), keyed("code", defect), ranks, if_set(groups), hosts, devices, if_set(switches),
                   reason, side, evidence, if_set(culprit), partial, keyed("unconfirmed", if_set(is_unconfirmed)),
                   keyed("rail", or_null(rail_name)), or_null(step), symptom, not_stored(cited), not_stored(factor),
                   not_stored(bad_partners), not_stored(rail))
};

// Paths of one rail that fall short while others run, and not by themselves.
struct Oversubscription {
  std::string device;
  double ratio = kUnmeasured;  // The first of these two over the second.
  double alone_bytes_per_s = kUnmeasured;
  double together_bytes_per_s = kUnmeasured;
  std::vector<Rank> ranks;  // Those most of whose paths were slowed.
  std::vector<std::string> hosts;
  std::vector<std::string> switches;  // By the map: those whose hosts they are.
  uint8_t rail = 0;
  RACKGAUGE_FIELDS(or_null(device), ratio, alone_bytes_per_s, together_bytes_per_s, ranks, hosts, switches,
                   not_stored(rail))
};

}  // namespace rackgauge::mesh
