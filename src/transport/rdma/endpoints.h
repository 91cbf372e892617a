// The initiators and responders of a step on RDMA queues.
#pragma once

#include "transport/rdma/queues.h"

namespace rackgauge::rdma {

// For operations that the adapter itself completes.
std::unique_ptr<Initiator> make_one_way_initiator(Queues& queues, const StepParams& step);

// For operations that the peer's worker answers, or at least counts.
std::unique_ptr<Initiator> make_answered_initiator(Queues& queues, const StepParams& step);
std::unique_ptr<Responder> make_responder(Queues& queues, const StepParams& step, uint32_t acknowledge_every);

// For echoes that are written into the other end's memory.
std::unique_ptr<Initiator> make_polling_initiator(Queues& queues, const StepParams& step);
std::unique_ptr<Responder> make_polling_responder(Queues& queues, const StepParams& step);

// The base of all of them.
template <typename Interface>
class QueueEndpoint : public Interface {
 public:
  QueueEndpoint(Queues& on_queues, const StepParams& step)
      : queues(on_queues),
        layout(on_queues.layout()),
        size(step.size),
        message{.verb = layout.verb,
                .length = size,
                .local_area = layout.verb == Verb::kSend || layout.verb == Verb::kWrite
                                  ? 0
                                  : static_cast<uint32_t>(layout.area_bytes),
                .stride = static_cast<uint32_t>(QueueLayout::slot_stride(size)),
                .slot_bits = static_cast<uint32_t>(std::countr_zero(layout.slots_for(size)))} {}

  void wait(Nanos limit) final { queues.wait(limit); }

 protected:
  std::span<std::byte> bytes_at(uint32_t qp, uint64_t offset) const {
    return {queues.arena().qp_memory(qp) + offset, size};
  }

  // For --verify: a number that both ends can work out for a message. With one QP it is the operation's number.
  uint64_t message_number(uint32_t qp, uint64_t sequence) const { return sequence * layout.qp_count + qp; }

  Progress progress(bool moved) {
    if (queues.fault()) [[unlikely]] {
      return this->fail(*queues.fault());
    }
    if (this->fault()) return Progress::kFailed;
    return moved ? Progress::kMoved : Progress::kIdle;
  }

  Queues& queues;
  const QueueLayout layout;
  const uint32_t size;
  const Message message;
};

}  // namespace rackgauge::rdma
