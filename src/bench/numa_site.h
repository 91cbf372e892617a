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
  void add_workers(const CpuList& cpus, EndNuma& end) const;

  inventory::NumaNodes nodes_;
  NumaChoice choice_;
  bool adapter_accesses_buffers_;
  bool buffers_are_on_host_;
  std::optional<int> adapter_node_;
  std::string why_no_adapter_node_;
};

}  // namespace rackgauge
