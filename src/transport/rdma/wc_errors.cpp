#include "transport/rdma/wc_errors.h"

#include <fmt/core.h>

#include <array>

namespace rackgauge::rdma {
namespace {

struct Words {
  const char* cause;
  const char* check;
};

// In the order of Failure.
constexpr auto kWords = std::to_array<Words>({
    {"the adapter does not have this operation", "choose another operation or link mode"},
    {"a message was too long for the adapter or for its receive buffer", "use a smaller size"},
    {"the adapter could not carry out a request", "see dmesg; check that driver and firmware match"},
    {"the adapter could not reach our own buffer", "see dmesg for IOMMU faults"},
    {"our buffer holds poisoned data", "check this host's memory for uncorrectable errors"},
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

Error completion_error(WcError failure, std::string_view status, std::string_view device, bool port_is_down) {
  const Words& words = kWords[static_cast<size_t>(failure)];
  ErrorCode code = failure == WcError::kNoAcknowledgement ? ErrorCode::kTimeout : ErrorCode::kOther;
  if (port_is_down) code = ErrorCode::kUnreachable;
  return Error(fmt::format("{} ({} on {}{})", words.cause, status, device, port_is_down ? ", whose port is down" : ""),
               port_is_down ? "check the cable and the switch port" : words.check, code);
}

}  // namespace rackgauge::rdma
