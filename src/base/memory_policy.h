// Which NUMA nodes the kernel takes memory from, and which it took. A sandbox may forbid all of these system calls.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>

namespace rackgauge {

inline constexpr int kMaxNumaNodes = 1024;  // The most that Linux can be built for.

// For pages that have not been touched yet. The kernel refuses a node without memory, and one outside the cpuset.
bool prefer_numa_node(std::span<std::byte> pages, int node);

// Whether the calling thread has a policy, as it has under `numactl --membind`.
bool has_memory_policy();

// During its scope, the pages that this thread touches first and those that drivers allocate for it come from one node,
// if the kernel agrees. Without a node it does nothing.
class ScopedMemoryPolicy {
 public:
  explicit ScopedMemoryPolicy(std::optional<int> node);
  ScopedMemoryPolicy(const ScopedMemoryPolicy&) = delete;
  ScopedMemoryPolicy& operator=(const ScopedMemoryPolicy&) = delete;
  ~ScopedMemoryPolicy();

  struct Policy {
    int mode = 0;
    std::array<uint64_t, kMaxNumaNodes / 64> nodes{};
  };

 private:
  std::optional<Policy> earlier_;
};

// The nodes that hold the resident ones among an even sample of those pages. Throws if the kernel does not say.
std::set<int> numa_nodes_of(std::span<std::byte> pages);

}  // namespace rackgauge
