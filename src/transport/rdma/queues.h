#pragma once

#include <vector>

#include "transport/rdma/adapter.h"

namespace rackgauge::rdma {

// Keeps an adapter's send queues from overflowing and its receive queues full, across steps.
class Queues {
 public:
  Queues(std::unique_ptr<Adapter> adapter, Nanos longest_wait);

  const Shape& shape() const { return shape_; }
  std::byte* lane(uint32_t lane) const { return adapter_->arena().lane(lane); }
  const std::optional<Error>& fault() const { return adapter_->fault(); }
  void wait(Nanos limit) { adapter_->wait(std::min(limit, longest_wait_)); }

  uint32_t room(uint32_t lane) const { return room_[lane]; }

  void post(const Message& message, const Chain& chain) {
    room_[chain.ticket.lane] -= chain.left;
    adapter_->post(message, chain);
  }

  // Calls on_sent(ticket) for our requests, and on_arrival(lane, offset, length) for the peer's messages,
  // whose buffers stay ours until the next poll. Returns how many there were.
  template <bool kReceives = true, typename OnSent, typename OnArrival>
  [[gnu::always_inline]] uint32_t poll(OnSent on_sent, OnArrival on_arrival) {
    if (kReceives && !depleted_.empty()) restock();
    std::array<Finished, kPollBatch> batch;
    const uint32_t count = adapter_->poll(batch);
    for (const Finished& finished : std::span(batch.data(), count)) {
      const Ticket ticket = Ticket::of(finished.id);
      if (kReceives && ticket.kind == Ticket::Kind::kReceive) {
        release_receive(ticket);
        on_arrival(ticket.lane, buffer_offset(ticket.count) + shape_.receive_prefix,
                   finished.length - shape_.receive_prefix);
      } else {
        room_[ticket.lane] += ticket.count;
        on_sent(ticket);
      }
    }
    return count;
  }

 private:
  uint64_t buffer_offset(uint32_t slot) const {
    return 2 * shape_.area_bytes + slot * Shape::stride_of(shape_.receive_length);
  }

  [[gnu::noinline]] void release_receive(const Ticket& ticket) {
    std::vector<Receive>& free = free_receives_[ticket.lane];
    free.push_back({ticket.id(), buffer_offset(ticket.count)});
    if (free.size() == std::max(shape_.receive_list, 1U)) depleted_.push_back(ticket.lane);
  }

  void restock();

  std::unique_ptr<Adapter> adapter_;
  const Shape shape_;
  Nanos longest_wait_;
  std::vector<uint32_t> room_;
  std::vector<std::vector<Receive>> free_receives_;  // By the first lane of each receive queue.
  std::vector<uint32_t> depleted_;                   // Those that have a list to post.
};

}  // namespace rackgauge::rdma
