// What ranks say to each other, as JSON. All must run one release, so these are no stored format.
#pragma once

#include "mesh/job/communicator.h"
#include "mesh/path_result.h"

namespace rackgauge::mesh {

// From the leader: listen on these addresses, and admit only those who know the secret.
struct Listen {
  std::string secret;
  std::vector<std::string> addresses;  // By rail; empty for one that the rank lacks.
  uint64_t local_rank = 0;             // Among the ranks that share its CPUs,
  uint64_t local_ranks = 1;            // which are this many.
  RACKGAUGE_FIELDS(secret, addresses, local_rank, local_ranks)
};

// A member's answer to Listen.
struct Listening {
  std::vector<uint16_t> ports;  // By rail.
  std::string error;
  RACKGAUGE_FIELDS(ports, error)
};

// What a sender must know of the port at one end of its path.
struct PathEnd {
  std::string device;
  unsigned number = 0;
  std::string address;  // Where its rank listens.
  uint64_t mtu = 0;
  std::string memory;  // Its GPU, if the buffers are on one.
  RACKGAUGE_FIELDS(device, number, address, mtu, if_set(memory))
};

// From the leader: measure this path.
struct PathOrder {
  Path path;
  PathEnd ours;
  PathEnd theirs;
  uint16_t port = 0;
  bool bind = false;              // Routing might choose another interface than ours.
  bool together = false;          // Say Ready before each step, and wait for Go.
  bool oversubscribed = false;    // Spinning workers would keep others from their CPUs.
  bool also_receives = false;     // Its rank serves another path meanwhile.
  bool seeks_black_hole = false;  // If the path stalls, probe which sizes of packet pass.
  unsigned threads = 1;
  RACKGAUGE_FIELDS(path, ours, theirs, port, if_set(bind), if_set(together), if_set(oversubscribed),
                   if_set(also_receives), if_set(seeks_black_hole), threads)
};

// A member's answer to PathOrder: a result for each step, and a note for each result.
struct PathReport {
  std::vector<PathResult> results;
  std::vector<std::string> notes;
  bool is_whole = true;                   // Else a signal cut the path short.
  BothEnds<std::optional<EndNuma>> numa;  // Of the load, if it was connected. The sender is the client.
  std::vector<PathCulprits> culprits;     // For each result, or for fewer.
  RACKGAUGE_FIELDS(results, notes, is_whole, numa, culprits)
};

// Go, Ping, Inventory and End are the leader's. Alive answers Ping, and a new `node` answers Inventory.
enum class Signal : uint8_t { kReady, kGo, kPing, kAlive, kEnd, kInventory };

inline constexpr auto kSignals = std::to_array<Named<Signal>>({{"ready", Signal::kReady},
                                                               {"go", Signal::kGo},
                                                               {"ping", Signal::kPing},
                                                               {"alive", Signal::kAlive},
                                                               {"end", Signal::kEnd},
                                                               {"inventory", Signal::kInventory}});
constexpr const auto& names_of(Signal) { return kSignals; }

// What a message says. Exactly one member is set.
struct Payload {
  std::optional<Node> node;  // A member's inventory, which is also the first thing that it sends.
  std::optional<Listen> listen;
  std::optional<Listening> listening;
  std::optional<PathOrder> order;
  std::optional<PathReport> report;
  std::optional<Signal> signal;
  RACKGAUGE_FIELDS(if_set(node), if_set(listen), if_set(listening), if_set(order), if_set(report), if_set(signal))
};

std::string encode(Payload payload);
// Throws if the message is damaged, or comes from another release.
Payload decode(const Message& message);

}  // namespace rackgauge::mesh
