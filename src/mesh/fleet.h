// The ranks of a job, and the rails that join them.
#pragma once

#include <string>
#include <vector>

#include "mesh/rails.h"

namespace rackgauge::mesh {

// A fact in which some ranks differ from most.
struct Difference {
  std::string fact;
  std::string device;  // Empty for a fact of the host.
  std::string value;
  std::string usual;
  std::vector<Rank> ranks;
};

class Fleet {
 public:
  Fleet() = default;
  // Throws what choose_rails throws.
  Fleet(std::vector<Node> nodes, const RailWish& wish);

  size_t size() const { return nodes_.size(); }
  const Node& node(Rank rank) const { return nodes_[rank]; }
  const std::vector<Rail>& rails() const { return rails_.tested; }
  const std::vector<SkippedRail>& skipped_rails() const { return rails_.skipped; }

  // The lowest rank that runs on the same kernel, and so on the same CPUs.
  Rank kernel_of(Rank rank) const { return kernels_[rank]; }
  size_t ranks_on_kernel_of(Rank rank) const { return ranks_on_kernel_[kernels_[rank]]; }
  bool shares_cpus() const { return shares_cpus_; }
  // Whether traffic between the two can stay inside one network stack.
  bool are_local(Rank one, Rank other) const { return stacks_[one] == stacks_[other]; }

  // "node317", or "node317 (rank 5)" if that host has several.
  std::string name_of(Rank rank) const;
  // Empty if the rank's port is down, or has no name.
  std::string device_of(Rank rank, size_t rail) const;

  std::vector<Difference> differences() const;

 private:
  std::vector<Node> nodes_;
  RailChoice rails_;
  std::vector<Rank> kernels_;
  std::vector<size_t> ranks_on_kernel_;
  std::vector<Rank> stacks_;
  std::vector<bool> has_namesake_;
  bool shares_cpus_ = false;
};

}  // namespace rackgauge::mesh
