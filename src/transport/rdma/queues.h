#pragma once

#include <vector>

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

}  // namespace rackgauge::rdma
