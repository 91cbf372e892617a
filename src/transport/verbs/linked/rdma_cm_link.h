#pragma once

#include <functional>

#include "transport/verbs/linked/port.h"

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

}  // namespace rackgauge::verbs
