#include "transport/stream/buffers.h"

namespace rackgauge::stream {
namespace {

// Rounding kBatchBytes up to whole messages adds less than one message.
uint64_t buffer_size(const LinkSpec& spec, bool for_requests) {
  const Framing framing = framing_of(spec.op, spec.max_size);
  return kBatchBytes + (for_requests ? framing.request : framing.reply).bytes_per_op;
}

uint64_t outgoing_size(const LinkSpec& spec, Role role) {
  const bool unused = role == Role::kResponder && reply_reuses_request(spec.op);
  return unused ? 1 : buffer_size(spec, role == Role::kInitiator);
}

}  // namespace

Buffers::Buffers(const LinkSpec& spec, Role role)
    : outgoing(spec.allocate({outgoing_size(spec, role)})),
      incoming(spec.allocate({buffer_size(spec, role == Role::kResponder)})) {
  // Not zeros, which a link that compresses would carry too fast.
  fill_content(Content::kPattern, 0, outgoing->bytes());
}

}  // namespace rackgauge::stream
