#include "transport/rdma/memory_options.h"

namespace rackgauge::rdma {
namespace {

using enum Scope;
using enum TransportOption::Trait;

// clang-format off
constexpr auto kMemoryOptions = std::to_array<TransportOption>({
    {"memory", "MEMORY", "Where this end's buffers are: host, cuda:N or rocm:N; N may be a PCI address (host)",
     0, 0, kOwnEnd, kNamesEndpoint | kSizesMemory, "peer-memory"},
    {"peer-memory", "MEMORY", "Where the peer's buffers are, written as for --memory", 0, 0, kPeerEnd, kNamesEndpoint | kSizesMemory, "memory"},
    {"huge-pages", "2m|1g|any", "Take buffers from reserved huge pages", 0, 0, kOwnEnd, kSizesMemory},
    {"align", "BYTES", "Align buffers to this many bytes (a page)", 4 * kKiB, kGiB, kOwnEnd, kSizesMemory},
    {"region-per-queue", "", "Register each queue's buffer on its own"},
});
// clang-format on

}  // namespace

std::span<const TransportOption> memory_options() { return kMemoryOptions; }

memory::Location own_memory(const TransportOptions& options) {
  return memory::Location::parse(options.text("memory", "host"));
}

memory::Location peer_memory(const TransportOptions& options) {
  return memory::Location::parse(options.text("peer-memory", "host"));
}

void check_memory_options(const TransportOptions& options, const QueueLayout& layout) {
  if (!own_memory(options).is_gpu() && !peer_memory(options).is_gpu()) return;
  refuse_if(layout.answer == Answer::kEchoInMemory,
            "an echo by plain writes (--echo-by write) watches its buffer with the CPU, which cannot read GPU memory",
            "add --immediate, or echo by send");
  refuse_if(options.number("inline").value_or(0) > 0,
            "--inline copies messages with the CPU, which cannot read GPU memory", "leave it out");
  refuse_if(options.has("inline-completions"),
            "--inline-completions copies messages with the CPU, which cannot write to GPU memory", "leave it out");
  refuse_if(options.has("huge-pages"), "--huge-pages takes the host's pages, so it does not go with GPU memory",
            "leave it out");
  refuse_if(options.has("on-demand-paging"), "--on-demand-paging cannot page GPU memory in", "leave it out");
}

}  // namespace rackgauge::rdma
