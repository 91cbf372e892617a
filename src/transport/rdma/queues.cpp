#include "transport/rdma/queues.h"

namespace rackgauge::rdma {

Queues::Queues(std::unique_ptr<Adapter> adapter, Nanos longest_wait)
    : adapter_(std::move(adapter)),
      shape_(adapter_->shape()),
      longest_wait_(longest_wait),
      room_(shape_.lanes, shape_.send_depth),
      free_receives_(shape_.lanes) {
  for (uint32_t receiver = 0; receiver < shape_.receivers(); ++receiver) {
    for (uint32_t index = 0; index < shape_.receive_depth; ++index) {
      release_receive({Ticket::Kind::kReceive, receiver * shape_.lanes_per_receiver, index % shape_.receive_slots});
    }
  }
  restock();
  if (fault()) throw Error(*fault());
}

void Queues::restock() {
  for (const uint32_t lane : depleted_) {
    std::vector<Receive>& free = free_receives_[lane];
    const size_t list = shape_.receive_list == 0 ? free.size() : shape_.receive_list;
    for (; free.size() >= list; free.resize(free.size() - list))
      adapter_->post_receives(lane, std::span(free).last(list));
  }
  depleted_.clear();
}

}  // namespace rackgauge::rdma
