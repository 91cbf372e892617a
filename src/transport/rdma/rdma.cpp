#include "transport/rdma/rdma.h"

#include "base/units.h"
#include "transport/rdma/queue_layout.h"

namespace rackgauge::rdma {
namespace {

using enum Scope;
using enum TransportOption::Trait;

// clang-format off
constexpr auto kOptions = std::to_array<TransportOption>({
    {"peer-device", "NAME", "The peer's adapter (one named like ours, else its best)", 0, 0, kPeerEnd, kNamesEndpoint},
    {"link-mode", "rc|ud|rm|um", "verbs has rc (the default) and ud; urma has rm (the default), rc and um",
     0, 0, kBothEnds, kChoosesPath},
    {"queues", "N", "Queue pairs or jetties per thread, which share --depth (1)", 1, 16384},
    {"post-list", "N", "The most requests chained in one post (64)", 1, 16384},
    {"receive-list", "N", "Receives chained in one post (all that are free)", 1, 32768, kOwnEnd, kSizesMemory},
    {"signal-every", "N", "With --bw-only, ask for one completion per N requests (half the depth)", 1, 65536},
    {"receive-depth", "N", "Receives posted per receive queue (512, or twice a queue's depth)",
     1, 131072, kOwnEnd, kSizesMemory},
    {"completion-depth", "N", "Make the completion queue at least this deep", 1, 4194304, kOwnEnd, kSizesMemory},
    {"inline", "BYTES", "Copy messages up to this size into the request (urma: 0; verbs: up to 220)", 0, 4096},
    {"pieces", "N", "Gather each message from N pieces (1)", 1, 32},
    {"immediate", "", "Add immediate data to writes and sends"},
    {"echo-by", "send|write", "What carries an echo each way (send)"},
    {"acknowledge", "N", "The peer's worker acknowledges sends, N at a time or when idle", 1, 32768},
    {"ack-timeout", "N", "Retransmit after 4.096 us x 2^N (verbs: 14; urma: 17)", 0, 31, kBothEnds, kChoosesPath},
    {"event-timeout", "TIME", "With --wait sleep, the longest wait for an event (50ms)", 0, kHour},
    {"region-per-queue", "", "Register each queue's buffer on its own"},
    {"huge-pages", "2m|1g|any", "Take buffers from reserved huge pages", 0, 0, kOwnEnd, kSizesMemory},
    {"align", "BYTES", "Align buffers to this many bytes (a page)", 4 * kKiB, kGiB, kOwnEnd, kSizesMemory},
    {"service-level", "N", "0 to 15; for urma, with --uboe (0)", 0, 15, kOwnEnd, kChoosesPath},
});
// clang-format on

uint64_t buffer_bytes(const LinkSpec& spec) {
  const QueueLayout layout(spec, Role::kResponder);
  return layout.qp_count * layout.qp_bytes();
}

}  // namespace

Transport complete(Transport transport) {
  transport.capabilities.bandwidth_op = Op::kWrite;
  transport.capabilities.devices = DeviceKind::kAdapter;
  transport.capabilities.registers_memory = true;
  transport.options.insert(transport.options.begin(), kOptions);
  transport.completion_source = completion_source;
  transport.buffer_bytes = buffer_bytes;
  return transport;
}

}  // namespace rackgauge::rdma
