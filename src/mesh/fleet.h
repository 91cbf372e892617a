// The ranks of a job, and the rails that join them.
#pragma once

#include "mesh/rails.h"

namespace rackgauge::mesh {

class Fleet {
 public:
  Fleet() = default;
  // Throws what choose_rails throws.
  Fleet(std::vector<Node> nodes, const RailOptions& options);

  size_t size() const { return nodes_.size(); }
  const Node& node(Rank rank) const { return nodes_[rank]; }
  const std::vector<Rail>& rails() const { return rails_.tested; }
  const std::vector<SkippedRail>& skipped_rails() const { return rails_.skipped; }

  // The lowest rank that runs on the same kernel, and so on the same CPUs.
  Rank kernel_id(Rank rank) const { return kernels_[rank]; }
  size_t ranks_sharing_kernel(Rank rank) const { return ranks_on_kernel_[kernels_[rank]]; }
  bool shares_cpus() const { return shares_cpus_; }
  // Whether traffic between the two can stay inside one network stack.
  bool are_local(Rank one, Rank other) const { return stacks_[one] == stacks_[other]; }

  const RankNames& names() const { return names_; }
  // Empty if the rank's port is down, or has no name.
  std::string device_name(Rank rank, size_t rail) const;

  std::vector<Difference> differences() const;

 private:
  std::vector<Node> nodes_;
  RailChoice rails_;
  std::vector<Rank> kernels_;
  std::vector<size_t> ranks_on_kernel_;
  std::vector<Rank> stacks_;
  RankNames names_;
  bool shares_cpus_ = false;
};

}  // namespace rackgauge::mesh
