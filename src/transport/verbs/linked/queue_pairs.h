#pragma once

#include "transport/rdma/adapter.h"
#include "transport/verbs/linked/regions.h"

namespace rackgauge::verbs {

// Connects queue pairs through librdmacm. The responder listens on a free port, for as long as that takes.
class RdmaCmLink {
 public:
  using Modify = std::function<void(ibv_qp_attr attributes, int mask)>;

  RdmaCmLink(const Port& port, const Path& path, const TransportOptions& options, Role role, Peer& peer);

  // Takes one queue pair through its states with `modify`.
  void connect(rdma_conn_param parameters, Role role, Peer& peer, const Modify& modify);

 private:
  using Event = Owned<rdma_cm_event>;

  rdma_cm_id* new_id();
  Event expect(rdma_cm_event_type type) const;
  void check_device(const rdma_cm_id* id) const;
  void advance(rdma_cm_id* id, const Modify& modify) const;

  const ConnectionManager& manager_ = ConnectionManager::load();
  std::string device_;
  std::optional<uint8_t> service_type_;
  Address local_;
  std::optional<Address> listener_;
  std::string secret_;  // Ties a connection to this run.
  std::unique_ptr<rdma_event_channel, void (*)(rdma_event_channel*)> channel_;
  std::vector<Owned<rdma_cm_id>> ids_;
};

// One worker's verbs objects, made and connected to the peer's.
class QueuePairs {
 public:
  static constexpr uint32_t kDatagramKey = 0x11111111;

  QueuePairs(const LinkSpec& spec, Role role, Peer& peer);

  struct Qp {
    Owned<ibv_qp> handle;
    const ibv_mr* region;
    std::byte* memory;
    QpInfo remote;
  };

  const TransportOptions options;
  const Port port;
  const rdma::QueueLayout layout;
  rdma::Arena arena;

  std::span<const Qp> qps() const { return qps_; }
  ibv_cq* completions() const { return completions_.get(); }
  ibv_comp_channel* events() const { return events_.get(); }
  ibv_ah* datagram_address() const { return datagram_address_.get(); }
  uint32_t inline_bytes() const { return inline_bytes_; }
  LinkFacts facts() const;

 private:
  void check_limits(const LinkSpec& spec) const;
  unsigned remote_access() const;
  unsigned region_access() const;
  Owned<ibv_qp> try_qp(uint32_t& inline_bytes) const;
  Owned<ibv_qp> create_qp();
  QpInfo qp_info(const Qp& qp) const;
  void connect_manually(Qp& qp, const QpInfo& ours);
  void connect_with_rdma_cm(Qp& qp, Role role, Peer& peer);
  ibv_ah_attr route_to(const QpInfo& remote) const;
  SpuriousRetries soft_roce_retries(Op op) const;
  void modify(const Qp& qp, ibv_qp_attr attributes, int mask) const;

  const Verbs& verbs_ = Verbs::load();
  std::string peer_device_;
  SpuriousRetries our_retries_, peers_retries_;
  Path path_;
  uint32_t inline_bytes_;
  uint16_t pkey_ = 0;
  uint8_t reads_;
  Owned<ibv_pd> domain_;
  Owned<ibv_comp_channel> events_{nullptr, nullptr};
  Owned<ibv_cq> completions_{nullptr, nullptr};
  Owned<ibv_ah> datagram_address_{nullptr, nullptr};
  Regions regions_;
  std::optional<RdmaCmLink> rdma_cm_;
  std::vector<Qp> qps_;
};

}  // namespace rackgauge::verbs
