#include "transport/rdma/queues.h"

namespace rackgauge::rdma {

Queues::Queues(std::unique_ptr<Adapter> adapter, Nanos longest_wait)
    : adapter_(std::move(adapter)),
      layout_(adapter_->layout()),
      longest_wait_(longest_wait),
      room_(layout_.qp_count, layout_.send_depth),
      free_receives_(layout_.qp_count) {
  for (uint32_t receiver = 0; receiver < layout_.receivers(); ++receiver) {
    for (uint32_t index = 0; index < layout_.receive_depth; ++index) {
      release_receive({WrId::Purpose::kReceive, receiver * layout_.qps_per_receiver, index % layout_.receive_slots});
    }
  }
  restock();
  if (fault()) throw Error(*fault());
}

void Queues::restock() {
  for (const uint32_t qp : depleted_) {
    std::vector<Receive>& free = free_receives_[qp];
    const size_t list = layout_.receive_list == 0 ? free.size() : layout_.receive_list;
    for (; free.size() >= list; free.resize(free.size() - list))
      adapter_->post_receives(qp, std::span(free).last(list));
  }
  depleted_.clear();
}

}  // namespace rackgauge::rdma
