// The initiators and responders of a step, and the queues that they share.
#pragma once

#include "transport/rdma/adapter.h"

namespace rackgauge::rdma {

// Keeps an adapter's send queues from overflowing and its receive queues full, across steps.
class Queues {
 public:
  Queues(std::unique_ptr<Adapter> adapter, Nanos longest_wait);

  const QueueLayout& layout() const { return layout_; }
  const Arena& arena() const { return adapter_->arena(); }
  const std::optional<Error>& fault() const { return adapter_->fault(); }
  void wait(Nanos limit) { adapter_->wait(std::min(limit, longest_wait_)); }

  uint32_t room(uint32_t qp) const { return room_[qp]; }

  void post(const Message& message, const Chain& chain) {
    room_[chain.wr_id.qp] -= chain.left;
    adapter_->post(message, chain);
  }

  // Calls on_sent(wr_id) for our requests, and on_arrival(qp, offset, length) for the peer's messages,
  // whose buffers stay ours until the next poll. Returns how many there were.
  template <bool kReceives = true, typename OnSent, typename OnArrival>
  [[gnu::always_inline]] uint32_t poll(OnSent on_sent, OnArrival on_arrival) {
    if (kReceives && !depleted_.empty()) restock();
    std::array<WorkCompletion, kPollBatch> batch;
    const uint32_t count = adapter_->poll(batch);
    for (const WorkCompletion& completion : std::span(batch.data(), count)) {
      const WrId wr_id = WrId::unpack(completion.id);
      if (kReceives && wr_id.purpose == WrId::Purpose::kReceive) {
        release_receive(wr_id);
        on_arrival(wr_id.qp, buffer_offset(wr_id.count) + layout_.receive_prefix,
                   completion.length - layout_.receive_prefix);
      } else {
        room_[wr_id.qp] += wr_id.count;
        on_sent(wr_id);
      }
    }
    return count;
  }

 private:
  uint64_t buffer_offset(uint32_t slot) const {
    return 2 * layout_.area_bytes + slot * QueueLayout::slot_stride(layout_.receive_length);
  }

  [[gnu::noinline]] void release_receive(const WrId& wr_id) {
    std::vector<Receive>& free = free_receives_[wr_id.qp];
    free.push_back({wr_id.pack(), buffer_offset(wr_id.count)});
    if (free.size() == std::max(layout_.receive_list, 1U)) depleted_.push_back(wr_id.qp);
  }

  void restock();

  std::unique_ptr<Adapter> adapter_;
  const QueueLayout layout_;
  Nanos longest_wait_;
  std::vector<uint32_t> room_;
  std::vector<std::vector<Receive>> free_receives_;  // By the first QP of each receive queue.
  std::vector<uint32_t> depleted_;                   // The receive queues that have a list to post.
};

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
