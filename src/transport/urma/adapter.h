#pragma once

#include "transport/urma/jetties.h"

namespace rackgauge::urma {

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
  [[gnu::cold]] void fail_call(const char* action, Status status);
  [[gnu::cold]] void fail_with(const Record& record);

  Jetties jetties_;
  const Library& urma_;
  const uint32_t order_flags_;
  bool armed_ = false;

  // What the first `count` work requests are already set up for.
  struct Prepared {
    const Jetties::Qp* qp = nullptr;
    rdma::Verb verb{};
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

}  // namespace rackgauge::urma
