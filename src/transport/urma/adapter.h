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
  const std::optional<Bonding> bonding;
  const Owned<Context> context;
  // A bond that can fail over makes each queue once for each port, and deals the receives out among them. Every port
  // needs enough for all the traffic, so `layout` has those of `port_layout` as many times as there are ports.
  const rdma::QueueLayout port_layout;
  const uint32_t receiving_ports;
  const rdma::QueueLayout layout;
  rdma::Arena arena;
  const uint32_t inline_bytes;

  std::span<const Qp> qps() const { return qps_; }
  CompletionQueue* completions() const { return completions_.get(); }
  // Null unless the driver made us keep receives apart from completions().
  CompletionQueue* receive_completions() const { return receive_completions_.get(); }
  EventChannel* events() const { return events_.get(); }

 private:
  void check_limits(const LinkSpec& spec) const;
  Owned<CompletionQueue> create_completion_queue() const;
  void register_arena();
  void create_queues(uint32_t number);
  void create_jetties(uint32_t number);
  JettyInfo describe(uint32_t qp) const;
  void import_jetty(Qp& qp, std::vector<unsigned char> description, Peer* peer);
  std::vector<unsigned char> describe_by_id(const JettyId& id) const;
  void drain();

  const Library& urma_;
  uint32_t token_ = 0;  // The API wants one, though the policy that we use does not check it.
  const uint8_t priority_;
  Owned<EventChannel> events_{nullptr, nullptr};
  Owned<CompletionQueue> completions_{nullptr, nullptr};
  Owned<CompletionQueue> receive_completions_{nullptr, nullptr};
  std::vector<Owned<Segment>> segments_;
  std::vector<Owned<Segment>> remote_segments_;
  std::vector<Owned<ReceiveQueue>> receive_queues_;
  std::vector<Qp> qps_;
};

// The data path: requests become work requests, and completion records come back.
class UrmaAdapter final : public rdma::Adapter {
 public:
  UrmaAdapter(Device device, const LinkSpec& spec, Role role, uint32_t jetty_number = 0);

  Jetties& jetties() { return jetties_; }
  // Who sent an entry of the last poll.
  const JettyId& sender(size_t entry) const { return records_[entry].sender; }

  const rdma::QueueLayout& layout() const override { return jetties_.layout; }
  const rdma::Arena& arena() const override { return jetties_.arena; }
  void post(const rdma::Message& message, const rdma::Chain& chain) override;
  void post_receives(uint32_t qp, std::span<const rdma::Receive> chain) override;
  uint32_t poll(std::span<rdma::WorkCompletion, rdma::kPollBatch> batch) override;
  void wait(Nanos limit) override;

 private:
  void prepare(const Jetties::Qp& qp, const rdma::Message& message, uint32_t count);
  bool is_prepared(const Jetties::Qp& qp, const rdma::Message& message, uint32_t count) const;
  void address(uint32_t index, const rdma::Message& message, const rdma::Chain::Request& request);
  void submit(uint32_t count);
  void post_lists(const rdma::Message& shared, const rdma::Chain& whole);
  int poll_receives(int filled);
  [[gnu::cold]] void fail_call(const char* action, Status status);
  [[gnu::cold]] void fail_with(const Record& record);

  Jetties jetties_;
  const Library& urma_;
  const uint32_t order_flags_;
  const uint32_t most_per_signal_;
  bool armed_ = false;

  // What the first `count` work requests are already set up for.
  struct Prepared {
    const Jetties::Qp* qp = nullptr;
    rdma::Verb verb{};
    bool carries_sequence = false;  // As immediate data, or in a compare-and-swap's operands.
    uint32_t length = 0;
    uint32_t count = 0;
    uint32_t sge_count = 1;
    uint32_t flags = 0;
  } prepared_;
  std::vector<SendRequest> sends_;
  SendRequest* refused_ = nullptr;
  std::vector<Sge> local_sges_;
  std::vector<Sge> remote_sges_;
  std::vector<ReceiveRequest> receives_;
  std::vector<Sge> receive_sges_;
  std::array<Record, rdma::kPollBatch> records_{};
};

// The addresses are EIDs, and the port is the number of the server's jetty.
std::unique_ptr<FabricStream> open_fabric_stream(const FabricAddresses& addresses, Deadline deadline);

}  // namespace rackgauge::urma
