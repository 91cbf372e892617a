#include "base/memory_policy.h"

#include <linux/mempolicy.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/error.h"

namespace rackgauge {
namespace {

using Policy = ScopedMemoryPolicy::Policy;

// The kernel reads one bit fewer than it is told.
constexpr uint64_t kNodeMaskBits = kMaxNumaNodes + 1;
constexpr size_t kMostSampledPages = 256;

// A preference, and not a binding: a node that is full must not end the run.
std::optional<Policy> preference_for(int node) {
  if (node < 0 || node >= kMaxNumaNodes) return std::nullopt;
  Policy policy{MPOL_PREFERRED};
  policy.nodes[node / 64] = uint64_t{1} << node % 64;
  return policy;
}

std::optional<Policy> thread_policy() {
  Policy policy;
  if (syscall(SYS_get_mempolicy, &policy.mode, policy.nodes.data(), kNodeMaskBits, nullptr, 0) != 0)
    return std::nullopt;
  return policy;
}

bool set_thread_policy(const Policy& policy) {
  return syscall(SYS_set_mempolicy, policy.mode, policy.nodes.data(), kNodeMaskBits) == 0;
}

}  // namespace

bool prefer_numa_node(std::span<std::byte> pages, int node) {
  const std::optional<Policy> policy = preference_for(node);
  return policy &&
         syscall(SYS_mbind, pages.data(), pages.size(), policy->mode, policy->nodes.data(), kNodeMaskBits, 0) == 0;
}

bool has_memory_policy() { return thread_policy().value_or(Policy()).mode != MPOL_DEFAULT; }

ScopedMemoryPolicy::ScopedMemoryPolicy(std::optional<int> node) {
  const std::optional<Policy> wanted = preference_for(node.value_or(-1));
  if (!wanted) return;
  const std::optional<Policy> earlier = thread_policy();
  if (!earlier || !set_thread_policy(*wanted)) return;
  earlier_ = earlier;
  // RDMA providers take their queues from the heap, whose free pages stay where they were first touched. This hands
  // those pages back to the kernel, so that their next touch places them anew.
  malloc_trim(0);
}

ScopedMemoryPolicy::~ScopedMemoryPolicy() {
  if (earlier_) set_thread_policy(*earlier_);
}

std::set<int> numa_nodes_of(std::span<std::byte> pages) {
  const auto page_bytes = static_cast<size_t>(getpagesize());
  const size_t stride = (pages.size() / page_bytes / kMostSampledPages + 1) * page_bytes;
  std::vector<void*> sample;
  for (size_t offset = 0; offset < pages.size(); offset += stride) sample.push_back(&pages[offset]);
  // Without target nodes the call moves nothing. It gives each page's node, or a negative errno value.
  std::vector<int> nodes(sample.size(), -1);
  if (syscall(SYS_move_pages, 0, sample.size(), sample.data(), nullptr, nodes.data(), 0) != 0)
    throw errno_error("the kernel does not report which NUMA node pages are on");
  std::erase_if(nodes, [](int node) { return node < 0; });
  return {nodes.begin(), nodes.end()};
}

}  // namespace rackgauge
