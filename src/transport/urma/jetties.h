#pragma once

#include "transport/rdma/adapter.h"
#include "transport/urma/device.h"

namespace rackgauge::urma {

struct JettyInfo;

// One worker's URMA objects: made, joined to the peer's, and taken down in the order that the API demands.
class Jetties {
 public:
  // Jetties get `number` if it is not 0, so that a peer can find one without being told.
  Jetties(Device chosen, const LinkSpec& spec, Role role, uint32_t number = 0);
  Jetties(const Jetties&) = delete;
  Jetties& operator=(const Jetties&) = delete;
  ~Jetties();

  // Swaps descriptions for each QP, and imports the peer's. Returns what was chosen.
  LinkFacts join(Peer& peer);
  void join_by_id(const JettyId& remote);

  struct Qp {
    Owned<Jetty> jetty;
    Segment* segment;
    std::byte* memory;
    Owned<TargetJetty> target{nullptr, nullptr};
    Segment* remote_segment = nullptr;
    uint64_t remote_address = 0;
    bool attached = false;
  };

  const Device device;
  const TransportOptions options;
  const rdma::QueueLayout layout;
  const rdma::Arena arena;
  const uint32_t inline_bytes;

  std::span<const Qp> qps() const { return qps_; }
  CompletionQueue* completions() const { return completions_.get(); }
  EventChannel* events() const { return events_.get(); }

 private:
  void check_limits(const LinkSpec& spec) const;
  void create_completion_queue(bool with_events);
  void register_arena();
  void create_jetties(uint32_t number);
  JettyInfo describe(uint32_t qp) const;
  void import_jetty(Qp& qp, std::vector<unsigned char> description, Peer* peer);
  std::vector<unsigned char> describe_by_id(const JettyId& id) const;
  void drain();

  const Library& urma_;
  uint32_t token_ = 0;  // The API wants one, though the policy that we use does not check it.
  const uint8_t priority_;
  Owned<Context> context_;
  Owned<EventChannel> events_{nullptr, nullptr};
  Owned<CompletionQueue> completions_{nullptr, nullptr};
  std::vector<Owned<Segment>> segments_;
  std::vector<Owned<Segment>> remote_segments_;
  std::vector<Owned<ReceiveQueue>> receive_queues_;
  std::vector<Qp> qps_;
};

}  // namespace rackgauge::urma
