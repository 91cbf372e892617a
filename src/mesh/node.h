// What a rank knows of its own host.
#pragma once

#include "base/machine.h"
#include "memory/gpu.h"
#include "result/mesh/result.h"
#include "transport/transport.h"

namespace rackgauge::mesh {

inline constexpr size_t kMaxRanks = 32'768;

using inventory::Port;

// The adapter or interface of a port: "mlx5_0" of "mlx5_0:1".
inline std::string adapter_of(const std::string& label) { return label.substr(0, label.find(':')); }

// What a rank's node check found.
struct NodeCheck {
  Judgement verdict;                              // Without its notes.
  std::map<std::string, std::string> facts;       // In which the nodes of a fleet should agree. Empty if unknown.
  std::map<std::string, std::string> adapters;    // By the name of an adapter or of its interface: the adapter's.
  std::map<std::string, std::string> pcie_links;  // By adapter: "Gen5 x16".
  RACKGAUGE_FIELDS(verdict, facts, adapters, pcie_links)
};

struct Node {
  HostInfo host;
  std::string cpu;
  size_t cpus = 0;
  uint64_t network_namespace = 0;
  std::vector<Port> interfaces;  // In any state, apart from loopback and the members of bonds and bridges.
  std::vector<Port> adapters;    // In any state, for verbs or urma.
  // By the label of a port: the model of its card and its link layer, as a text to compare. Only those that are known.
  std::map<std::string, std::string> cards;
  std::optional<NodeCheck> check;
  // With GPU memory, by the label of a port: its GPU, as --memory names it. The empty label is for any other port.
  std::map<std::string, std::string> gpus;
  bool is_absent = false;  // It was in a scan, and is not in the job that resumes it. Only its name is known.
  RACKGAUGE_FIELDS(host, cpu, cpus, network_namespace, interfaces, adapters, cards, if_set(check), if_set(gpus),
                   not_stored(is_absent))
};

// This rank's host, with the adapters that the transport can use.
Node read_node(const Machine& machine, const Transport& transport);

// For Node::gpus. Each adapter gets the nearest of the `gpus`, and of equally near ones the least used.
std::map<std::string, std::string> nearest_gpus(const SystemFiles& files, std::span<const Port> adapters,
                                                std::span<const memory::Gpu> gpus);

}  // namespace rackgauge::mesh
