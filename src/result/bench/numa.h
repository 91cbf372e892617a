// Where one end of a run was among its host's NUMA nodes. docs/reference/placement.md describes the keys.
#pragma once

#include <optional>

#include "result/judgement.h"

namespace rackgauge {

struct EndNuma {
  using Nodes = std::vector<int>;  // In rising order.

  // For each member that has no value, why.
  struct Reasons {
    std::string adapter_node, worker_nodes, buffer_nodes;
    RACKGAUGE_FIELDS(if_set(adapter_node), if_set(worker_nodes), if_set(buffer_nodes))
  };

  // Whether there was a choice of nodes, so that the text should show it.
  bool matters() const { return host_nodes > 1 || adapter_node; }
  // Adds what another run or another server had at the same end.
  void merge(const EndNuma& other);
  // "adapter on node 1, workers on node 0+1, buffers on node 1". It leaves out what is not known.
  std::string describe() const;

  unsigned host_nodes = 0;  // How many the host has.
  std::string requested;    // --numa-node, as it would be typed.
  std::optional<int> adapter_node;
  std::optional<Nodes> worker_nodes;
  std::optional<Nodes> buffer_nodes;  // As the kernel reported them, once the connections were made.
  unsigned far_workers = 0;           // On CPUs that are farther from the adapter than others are.
  Reasons reasons;
  RACKGAUGE_FIELDS(host_nodes, or_null(requested), adapter_node, worker_nodes, buffer_nodes, far_workers, reasons)
};

// The note for workers that ran far from their adapter. `where` says which ones.
Finding far_workers_note(std::string_view where, std::vector<std::string> subjects);

}  // namespace rackgauge
