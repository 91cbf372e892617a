// What the transports that are built on an Adapter have alike: options, capabilities and the words for errors.
#include "transport/rdma/adapter.h"

#include "transport/datagram.h"

namespace rackgauge::rdma {
namespace {

using enum Scope;
using enum TransportOption::Trait;

// clang-format off
constexpr auto kOptions = std::to_array<TransportOption>({
    {"peer-device", "NAME", "The peer's adapter (one with the same name as this end's, otherwise its best)", 0, 0, kPeerEnd, kNamesEndpoint},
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
    {"service-level", "N", "The service level, 0 to 15; for urma, with --uboe (0)", 0, 15, kOwnEnd, kChoosesPath},
});
// clang-format on

struct Words {
  const char* cause;
  const char* check;
};

// In the order of WcError.
constexpr auto kWords = std::to_array<Words>({
    {"the adapter does not have this operation", "choose another operation or link mode"},
    {"a message was too long for the adapter or for its receive buffer", "use a smaller size"},
    {"the adapter could not carry out a request", "see dmesg; check that driver and firmware match"},
    {"the adapter could not reach this end's buffer", "see dmesg for IOMMU faults"},
    {"this end's buffer holds poisoned data", "check this host's memory for uncorrectable errors"},
    {"the peer's answer was malformed or of the wrong length", "check that both ends have the same MTU"},
    {"the peer's adapter refused the request",
     "check that it has this operation, and that both ends have the same MTU"},
    {"the peer's adapter could not carry out the request", "see dmesg on the peer"},
    {"the peer's adapter denied access to its buffer",
     "check that the peer is still running; a perftest server must be for the same operation, with a size at least as "
     "large"},
    {"the peer's buffer holds poisoned data", "check the peer's memory for uncorrectable errors"},
    {"the peer did not acknowledge, even after retransmissions",
     "check that the peer is running, that the two GIDs or EIDs can reach each other, the MTU along the path, and flow "
     "control"},
    {"the peer had no receive buffer ready", "check that its worker is running, or raise the receive depth"},
    {"the queue was shut down with work in it", "see what the other end reported, and dmesg"},
    {"the queue was suspended", "see dmesg for the error that suspended it"},
    {"a request failed", "see dmesg"},
});
static_assert(kWords.size() == static_cast<size_t>(WcError::kOther) + 1);

}  // namespace

Transport complete(Transport transport) {
  transport.capabilities.bandwidth_op = Op::kWrite;
  transport.capabilities.devices = DeviceKind::kAdapter;
  transport.capabilities.registers_memory = true;
  transport.options.insert(transport.options.begin(), {kOptions, memory_options(), loss_options()});
  transport.completion_source = completion_source;
  transport.buffer_bytes = [](const LinkSpec& spec) {
    // Every plan is sized before it runs, so this is also where the shared options are checked.
    const QueueLayout layout(spec, Role::kResponder);
    check_memory_options(spec.options, layout);
    return layout.qp_count * layout.qp_bytes();
  };
  return transport;
}

Error completion_error(WcError failure, std::string_view status, std::string_view device, bool port_is_down) {
  const Words& words = kWords[static_cast<size_t>(failure)];
  ErrorCode code = failure == WcError::kNoAcknowledgement ? ErrorCode::kTimeout : ErrorCode::kOther;
  if (port_is_down) code = ErrorCode::kUnreachable;
  return Error(fmt::format("{} ({} on {}{})", words.cause, status, device, port_is_down ? ", whose port is down" : ""),
               port_is_down ? "check the cable and the switch port" : words.check, code);
}

}  // namespace rackgauge::rdma
