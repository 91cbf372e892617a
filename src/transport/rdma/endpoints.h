// The initiators and responders of a step, and the queues that they share.
#pragma once

#include "transport/content.h"
#include "transport/datagram.h"
#include "transport/rdma/adapter.h"
#include "transport/rdma/message_access.h"

namespace rackgauge::rdma {

// A message from the peer.
struct Arrival {
  uint32_t qp;
  uint64_t offset;  // In the QP's memory.
  uint32_t length;
  uint32_t number;  // If the layout is `numbered`.
};

// Keeps an adapter's send queues from overflowing and its receive queues full, across steps.
class Queues {
 public:
  Queues(std::unique_ptr<Adapter> adapter, Nanos longest_wait);

  const QueueLayout& layout() const { return layout_; }
  // For a caller that needs no account of the room in the send queues, and receives nothing.
  Adapter& adapter() const { return *adapter_; }
  const Arena& arena() const { return adapter_->arena(); }
  const std::optional<Error>& fault() const { return adapter_->fault(); }
  void wait(Nanos limit) { adapter_->wait(std::min(limit, longest_wait_)); }

  uint32_t room(uint32_t qp) const { return room_[qp]; }
  DatagramNumbers& datagram_numbers() { return datagram_numbers_; }

  void post(const Message& message, const Chain& chain) {
    room_[chain.wr_id.qp] -= chain.left;
    adapter_->post(message, chain);
  }

  // Calls on_sent(wr_id) for our requests, and on_arrival(arrival) for the peer's messages,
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
        on_arrival(Arrival{wr_id.qp, buffer_offset(wr_id.count) + layout_.receive_prefix,
                           completion.length - layout_.receive_prefix, completion.number});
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
  DatagramNumbers datagram_numbers_{kNumberBits};
};

// For operations that the adapter itself completes.
std::unique_ptr<Initiator> make_one_way_initiator(Queues& queues, const StepParams& step);

// For operations that the peer's worker answers, or at least counts.
std::unique_ptr<Initiator> make_answered_initiator(Queues& queues, const StepParams& step);
std::unique_ptr<Responder> make_responder(Queues& queues, const StepParams& step, uint32_t acknowledge_every);

// What those two give on an unreliable link.
std::unique_ptr<Initiator> make_datagram_initiator(Queues& queues, const StepParams& step);
std::unique_ptr<Responder> make_datagram_responder(Queues& queues, const StepParams& step, uint32_t acknowledge_every);

// For echoes that are written into the other end's memory.
std::unique_ptr<Initiator> make_polling_initiator(Queues& queues, const StepParams& step);
std::unique_ptr<Responder> make_polling_responder(Queues& queues, const StepParams& step);

// The base of all of them.
template <typename Interface>
class QueueEndpoint : public Interface {
 public:
  // The `arguments` are for the interface.
  template <typename... Arguments>
  QueueEndpoint(Queues& on_queues, const StepParams& step, const Arguments&... arguments)
      : Interface(arguments...),
        queues(on_queues),
        layout(on_queues.layout()),
        size(step.size),
        message{.verb = layout.verb,
                .length = size,
                .local_area = layout.verb == Verb::kSend || layout.verb == Verb::kWrite
                                  ? 0
                                  : static_cast<uint32_t>(layout.area_bytes),
                .stride = static_cast<uint32_t>(QueueLayout::slot_stride(size)),
                .slot_bits = static_cast<uint32_t>(std::countr_zero(layout.slots_for(size)))},
        messages(queues.arena(), layout, size) {}

  void wait(Nanos limit) final { queues.wait(limit); }

 protected:
  // For --verify: these two write and check the content of the message with that number.
  void fill_message(uint32_t qp, uint64_t offset, uint64_t number) {
    messages.write(qp, offset,
                   [&](std::span<std::byte> bytes) { fill_content(Content::kPattern, number * size, bytes); });
  }
  void check_message(uint32_t qp, uint64_t offset, uint64_t number) {
    if (const auto corruption = check_content(Content::kPattern, number * size, messages.read(qp, offset), size))
      this->fail(*corruption);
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
  MessageAccess messages;
};

}  // namespace rackgauge::rdma
