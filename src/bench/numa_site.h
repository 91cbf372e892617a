#pragma once

#include "bench/flow.h"
#include "inventory/numa_nodes.h"
#include "result/bench/numa.h"

namespace rackgauge {

// Decides on which NUMA node one end of a run belongs, and afterwards says where it is.
class NumaSite {
 public:
  // `control` is this end's address on the path to the other. Throws if the transport has no usable device.
  NumaSite(const Transport& transport, const LinkSpec& spec, const std::optional<Address>& control,
           const NumaChoice& choice);

  // For CpuRequest::numa_node.
  std::optional<int> node_for_workers() const;
  // For LinkSpec::numa_node.
  std::optional<int> node_for_memory() const;

  // The flows have been connected.
  EndNuma report(const Flow& inbound, const Flow& outbound) const;

 private:
  // None for a node that this host does not have.
  std::optional<int> if_present(std::optional<int> node) const;
  void add_adapter(const Connection& connection, EndNuma& end) const;
  void add_workers(const CpuList& cpus, EndNuma& end) const;

  const Transport& transport_;
  LinkSpec spec_;
  std::optional<Address> control_;
  NumaChoice choice_;
  inventory::NumaNodes nodes_;
  std::optional<int> expected_node_;  // As the device that the transport would choose by itself names it.
};

}  // namespace rackgauge
