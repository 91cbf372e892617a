#pragma once

#include <map>
#include <optional>

#include "base/system_files.h"
#include "base/topology.h"

namespace rackgauge::inventory {

// This host's NUMA nodes, also those without CPUs or memory and those that a cpuset excludes, which hwloc leaves out.
class NumaNodes {
 public:
  explicit NumaNodes(const SystemFiles& files);

  // In rising order. Empty if the kernel was built without NUMA.
  const std::vector<int>& all() const { return nodes_; }
  bool has(int node) const;
  std::optional<int> node_of(unsigned cpu) const;

  // In the firmware's units, in which a node's own CPUs are at 10. What is not known is farther than all that is.
  unsigned distance(int node, unsigned cpu) const;
  // Whether some other CPU is nearer to the node. For a node without CPUs, its nearest neighbours' are not far.
  bool is_far(int node, unsigned cpu) const;

 private:
  std::vector<int> nodes_;
  std::map<unsigned, int> node_of_cpu_;
  std::map<std::pair<int, int>, unsigned> distances_;
};

}  // namespace rackgauge::inventory
