// The ranks of a job, and the rails that join them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/host_info.h"

namespace rackgauge::mesh {

using Rank = uint16_t;

inline constexpr size_t kMaxRanks = 32'768;
inline constexpr size_t kMaxRails = 64;

// An interface, or one port of an adapter. What is not known is empty or 0.
struct Port {
  std::string label() const;  // "eth0", "mlx5_0:1".

  std::string device;
  unsigned number = 0;
  std::string address;
  std::string subnet;
  uint64_t mtu = 0;
  uint64_t bits_per_s = 0;
  std::string firmware;
};

struct Node {
  HostInfo host;
  std::string cpu;
  size_t cpus = 0;
  uint64_t network_namespace = 0;
  std::vector<Port> interfaces;  // Those that are up and have an address, apart from loopback.
  std::vector<Port> adapters;    // The active ones, for verbs or urma.
};

// One port on each rank; none where a rank lacks it.
struct Rail {
  std::string name;  // Empty for loopback, and where the transport chooses.
  std::vector<std::optional<Port>> ports;
};

struct RailWish {
  bool adapters = false;             // Else the rails are interfaces.
  std::vector<std::string> devices;  // Empty takes all that most ranks have.
  std::string control_device;        // With adapters, the interface over which pairs find each other.
};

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
  // Throws a usage error if the ranks have no rail in common. Each port of a rail has the address to listen on.
  Fleet(std::vector<Node> nodes, const RailWish& wish);

  size_t size() const { return nodes_.size(); }
  const Node& node(Rank rank) const { return nodes_[rank]; }
  const std::vector<Rail>& rails() const { return rails_; }

  // The lowest rank that runs on the same kernel, and so on the same CPUs.
  Rank kernel_of(Rank rank) const { return kernels_[rank]; }
  size_t ranks_on_kernel_of(Rank rank) const { return ranks_on_kernel_[kernels_[rank]]; }
  bool shares_cpus() const { return shares_cpus_; }
  // Whether traffic between the two can stay inside one network stack.
  bool are_local(Rank one, Rank other) const { return stacks_[one] == stacks_[other]; }

  // "node317", or "node317 (rank 5)" if that host has several.
  std::string name_of(Rank rank) const;
  // Empty if the rank lacks it, or it has no name.
  std::string device_of(Rank rank, size_t rail) const;

  std::vector<Difference> differences() const;

 private:
  std::vector<Rail> interface_rails(std::span<const std::string> names) const;
  std::vector<Rail> adapter_rails(const RailWish& wish) const;

  std::vector<Node> nodes_;
  std::vector<Rail> rails_;
  std::vector<Rank> kernels_;
  std::vector<size_t> ranks_on_kernel_;
  std::vector<Rank> stacks_;
  std::vector<bool> has_namesake_;
  bool shares_cpus_ = false;
};

}  // namespace rackgauge::mesh
