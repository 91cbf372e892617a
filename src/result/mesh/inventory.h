// The hosts, ports and switches of a scan.
#pragma once

#include "base/port_state.h"
#include "result/bench/numa.h"
#include "result/judgement.h"
#include "result/link/line_rate.h"
#include "result/mesh/path_row.h"

namespace rackgauge::mesh {

struct PortFacts {
  std::string device;
  std::string address;
  uint64_t mtu = 0;
  uint64_t link_bits_per_s = 0;
  std::string firmware;
  RACKGAUGE_FIELDS(or_null(device), or_null(address), or_null(mtu), or_null(link_bits_per_s), or_null(firmware))
};

struct RankFacts {
  std::optional<Rank> rank;
  std::string host;
  std::string cpu;
  std::string kernel;
  PortFacts port;                  // On the first rail.
  std::optional<Judgement> check;  // The node check's outcome, errors and warnings. None if it did not run.
  RACKGAUGE_FIELDS(rank, host, or_null(cpu), kernel, flattened(port), check)
};

struct RailPort {
  PortFacts facts;  // Empty unless it is up.
  std::optional<PortState> state;
  std::optional<EndNuma> numa;  // Over all of its paths. None if no path connected.
  std::string memory;           // The GPU that its buffers were on, as --memory names it.
  RACKGAUGE_FIELDS(flattened(facts), state, numa, if_set(memory))
};

struct TestedRail {
  std::string device;
  std::vector<RailPort> ports;  // By rank.
  unsigned threads = 0;         // Of each sender; 0 if that is not known.
  // What --expect gave, or else the rate of most of its ports. None for virtual ports, whose rate is only nominal.
  std::optional<LineRate> line_rate;
  RACKGAUGE_FIELDS(or_null(device), ports, or_null(threads), line_rate)
};

// A switch of the map that --topology gave, with all the ranks below it.
struct Switch {
  bool has(Rank rank) const { return std::ranges::binary_search(ranks, rank); }

  std::string name;
  std::string device;       // Empty if it is on every rail.
  std::vector<Rank> ranks;  // In rising order.
  RACKGAUGE_FIELDS(name, or_null(device), ranks)
};

// A rail that exists, and is not tested.
struct SkippedRail {
  enum class Reason {
    kNotChosen,     // --device names others.
    kUnconfigured,  // No host has set it up: a spare port.
    kOneHost,       // It joins no two hosts.
    kFewHosts,      // Either only a few hosts are meant to have it, or the rest have lost it.
    kSlower,        // Than the tested rails, on every host: a management or storage network.
  };

  std::string name;
  std::optional<Reason> reason;
  std::vector<Rank> ranks;  // Those that have set it up.
  std::vector<std::string> hosts;
  uint64_t link_bits_per_s = 0;  // Of the fastest port of a slower rail.
  RACKGAUGE_FIELDS(keyed("device", name), reason, ranks, hosts, if_set(link_bits_per_s))
};

inline constexpr auto kSkipReasons =
    std::to_array<Named<SkippedRail::Reason>>({{"not-chosen", SkippedRail::Reason::kNotChosen},
                                               {"unconfigured", SkippedRail::Reason::kUnconfigured},
                                               {"one-host", SkippedRail::Reason::kOneHost},
                                               {"few-hosts", SkippedRail::Reason::kFewHosts},
                                               {"slower", SkippedRail::Reason::kSlower}});
constexpr const auto& names_of(SkippedRail::Reason) { return kSkipReasons; }

// A fact in which some ranks differ from most.
struct Difference {
  std::string fact;
  std::string device;  // Empty for a fact of the host.
  std::string value;
  std::string usual;
  std::vector<Rank> ranks;
  std::vector<std::string> hosts;
  RACKGAUGE_FIELDS(fact, or_null(device), value, usual, ranks, hosts)
};

}  // namespace rackgauge::mesh
