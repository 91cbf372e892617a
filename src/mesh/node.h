// What a rank knows of its own host.
#pragma once

#include "base/machine.h"
#include "result/mesh/result.h"
#include "transport/transport.h"

namespace rackgauge::mesh {

inline constexpr size_t kMaxRanks = 32'768;

using inventory::Port;

struct Node {
  HostInfo host;
  std::string cpu;
  size_t cpus = 0;
  uint64_t network_namespace = 0;
  std::vector<Port> interfaces;  // In any state, apart from loopback and the members of bonds and bridges.
  std::vector<Port> adapters;    // In any state, for verbs or urma.
  // By the label of a port: the model of its card and its link layer, as a text to compare. Only those that are known.
  std::map<std::string, std::string> cards;
  RACKGAUGE_FIELDS(host, cpu, cpus, network_namespace, interfaces, adapters, cards)
};

// This rank's host, with the adapters that the transport can use.
Node read_node(const Machine& machine, const Transport& transport);

}  // namespace rackgauge::mesh
