// The ranks of a job, and the rails that join them.
#pragma once

#include "mesh/rails.h"

namespace rackgauge::mesh {

class Fleet {
 public:
  Fleet() = default;
  // Throws what choose_rails throws.
  Fleet(std::vector<Node> nodes, const RailOptions& options);
  // With rails that were chosen before.
  Fleet(RailChoice rails, std::vector<Node> nodes);

  // The same hosts as part of a larger fleet. `ranks` has the number that each rank has there. The other `hosts`, which
  // are by those numbers, are absent.
  Fleet within(std::span<const std::string> hosts, std::span<const Rank> ranks) const;

  size_t size() const { return nodes_.size(); }
  std::vector<Rank> all_ranks() const;
  std::vector<std::string> hosts() const;
  const Node& node(Rank rank) const { return nodes_[rank]; }
  const std::vector<Rail>& rails() const { return rails_.tested; }
  bool has_expected_rate() const {
    return std::ranges::any_of(rails(), [](const Rail& rail) { return rail.has_expected_rate(); });
  }
  const std::vector<SkippedRail>& skipped_rails() const { return rails_.skipped; }

  // The lowest rank that runs on the same kernel, and so on the same CPUs.
  Rank kernel_id(Rank rank) const { return kernels_[rank]; }
  size_t ranks_sharing_kernel(Rank rank) const { return ranks_on_kernel_[kernels_[rank]]; }
  size_t cpus_of(Rank rank) const { return node(rank).cpus / ranks_sharing_kernel(rank); }
  bool shares_cpus() const { return shares_cpus_; }
  // The lowest rank that has the same network stack.
  Rank stack_id(Rank rank) const { return stacks_[rank]; }
  // Whether traffic between the two can stay inside one network stack.
  bool are_local(Rank one, Rank other) const { return stacks_[one] == stacks_[other]; }

  void set_switches(std::vector<Switch> switches) { switches_ = std::move(switches); }
  const std::vector<Switch>& switches() const { return switches_; }
  // The switches of that rail that have some ranks below them and not all, so that paths cross their uplinks.
  std::vector<const Switch*> uplinks(size_t rail) const;
  // By rank, a number for the first of those that it is below; 0 if there is none.
  std::vector<size_t> leaves(size_t rail) const;

  const RankNames& names() const { return names_; }
  // Empty if the rank's port is down, or has no name.
  std::string device_name(Rank rank, size_t rail) const;
  // Of the adapter behind that port, as the node check read it: "Gen5 x16". Empty if it is not known.
  std::string pcie_link(Rank rank, size_t rail) const;
  // Where that port's buffers are, as --memory names it. Empty for the host's memory.
  std::string gpu_of(Rank rank, size_t rail) const;

  std::vector<Difference> differences() const;

 private:
  std::vector<Node> nodes_;
  RailChoice rails_;
  std::vector<Switch> switches_;
  std::vector<Rank> kernels_;
  std::vector<size_t> ranks_on_kernel_;
  std::vector<Rank> stacks_;
  RankNames names_;
  bool shares_cpus_ = false;
};

}  // namespace rackgauge::mesh
