// The ends of a step on RDMA queues.
#pragma once

#include "transport/rdma/queues.h"

namespace rackgauge::rdma {

// For operations that the adapter itself completes.
std::unique_ptr<Initiator> make_one_way_initiator(Queues& queues, const StepParams& traffic);

// For those that the peer's worker answers, or at least counts.
std::unique_ptr<Initiator> make_answered_initiator(Queues& queues, const StepParams& traffic);
std::unique_ptr<Responder> make_responder(Queues& queues, const StepParams& traffic, uint32_t acknowledge_every);

// For echoes that are written into the other end's memory.
std::unique_ptr<Initiator> make_watching_initiator(Queues& queues, const StepParams& traffic);
std::unique_ptr<Responder> make_watching_responder(Queues& queues, const StepParams& traffic);

// What they all have.
template <typename Interface>
class QueueEnd : public Interface {
 public:
  QueueEnd(Queues& on_queues, const StepParams& traffic)
      : queues(on_queues),
        shape(on_queues.shape()),
        size(traffic.size),
        message{.verb = shape.verb,
                .length = size,
                .local_area = shape.verb == Verb::kSend || shape.verb == Verb::kWrite
                                  ? 0
                                  : static_cast<uint32_t>(shape.area_bytes),
                .stride = static_cast<uint32_t>(Shape::stride_of(size)),
                .slot_bits = static_cast<uint32_t>(std::countr_zero(shape.slots_for(size)))} {}

  void wait(Nanos limit) final { queues.wait(limit); }

 protected:
  std::span<std::byte> bytes_at(uint32_t lane, uint64_t offset) const { return {queues.lane(lane) + offset, size}; }

  // Numbers a message by what both ends know of it, for --verify. With one lane it is the operation's number.
  uint64_t message_number(uint32_t lane, uint64_t turn) const { return turn * shape.lanes + lane; }

  Progress progress(bool moved) {
    if (queues.fault()) [[unlikely]] {
      return this->fail(*queues.fault());
    }
    if (this->fault()) return Progress::kFailed;
    return moved ? Progress::kMoved : Progress::kIdle;
  }

  Queues& queues;
  const Shape shape;
  const uint32_t size;
  const Message message;
};

}  // namespace rackgauge::rdma
