#pragma once

#include "transport/rdma/adapter.h"
#include "transport/verbs/linked/managed_link.h"
#include "transport/verbs/linked/port.h"

namespace rackgauge::verbs {

// One worker's verbs objects, made and connected to the peer's.
class QueuePairs {
 public:
  static constexpr uint32_t kDatagramKey = 0x11111111;

  QueuePairs(const LinkSpec& spec, Role role, Peer& peer);

  struct Lane {
    Owned<ibv_qp> pair;
    const ibv_mr* region;
    std::byte* memory;
    QueueOffer remote;
  };

  const TransportOptions options;
  const Port port;
  const rdma::Shape shape;
  const rdma::Arena arena;

  std::span<const Lane> lanes() const { return lanes_; }
  ibv_cq* completions() const { return completions_.get(); }
  ibv_comp_channel* events() const { return events_.get(); }
  ibv_ah* datagram_address() const { return datagram_address_.get(); }
  uint32_t inline_bytes() const { return inline_bytes_; }
  LinkFacts facts() const;

 private:
  void check_limits(const LinkSpec& spec) const;
  unsigned remote_access() const;
  void register_arena();
  Owned<ibv_qp> create_pair();
  QueueOffer offer_of(const Lane& lane) const;
  void connect_by_hand(Lane& lane, const QueueOffer& ours);
  void connect_managed(Lane& lane, Role role, Peer& peer);
  ibv_ah_attr route_to(const QueueOffer& remote) const;
  void modify(const Lane& lane, ibv_qp_attr attributes, int mask) const;

  const Verbs& verbs_ = Verbs::load();
  std::string peer_device_;
  Path path_;
  uint32_t inline_bytes_;
  uint8_t reads_;
  Owned<ibv_pd> domain_;
  Owned<ibv_comp_channel> events_{nullptr, nullptr};
  Owned<ibv_cq> completions_{nullptr, nullptr};
  Owned<ibv_ah> datagram_address_{nullptr, nullptr};
  std::vector<Owned<ibv_mr>> regions_;
  std::optional<ManagedLink> managed_;
  std::vector<Lane> lanes_;
};

}  // namespace rackgauge::verbs
