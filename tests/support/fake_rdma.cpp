#include "support/fake_rdma.h"

#include <cstring>
#include <deque>
#include <random>

#include "base/wait.h"
#include "transport/rdma/adapter.h"

namespace rackgauge {
namespace {

using rdma::Verb;

FakeFabric*& current_fabric() {
  static FakeFabric* fabric = nullptr;
  return fabric;
}

// Requests wait in their QP's send queue, and are carried out some time later, when either end polls. So a buffer that
// is reused too early shows as corrupt data. It fails where hardware would: on a full queue, or an access out of
// bounds.
class FakeAdapter final : public rdma::Adapter {
 public:
  FakeAdapter(const LinkSpec& spec, Role role, Peer& peer)
      : fabric_(*current_fabric()),
        random_(fabric_.seed + static_cast<uint64_t>(role)),
        layout_(spec, role),
        arena_(layout_, spec),
        qps_(layout_.qp_count) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    peer_ =  // NOLINTNEXTLINE(performance-no-int-to-ptr): both ends are in this process.
        reinterpret_cast<FakeAdapter*>(std::stoull(peer.exchange(std::to_string(reinterpret_cast<uintptr_t>(this)))));
  }

  const rdma::QueueLayout& layout() const override { return layout_; }
  const rdma::Arena& arena() const override { return arena_; }

  void post(const rdma::Message& message, const rdma::Chain& whole) override {
    Qp& qp = qps_[whole.wr_id.qp];
    rdma::Chain chain = whole;
    if (fabric_.order == FakeFabric::Order::kBalanced) chain.signal_every = 1;
    for (; chain.left > 0; ++qp.unreaped) qp.sends.push_back({message, chain.next(), posted_++});
    if (qp.unreaped > layout_.send_depth) fail(Error("a send queue overflows"));
  }

  void post_receives(uint32_t qp, std::span<const rdma::Receive> chain) override {
    std::deque<rdma::Receive>& receives = qps_[qp].receives;
    receives.insert(receives.end(), chain.begin(), chain.end());
    if (receives.size() > layout_.receive_depth) fail(Error("a receive queue overflows"));
  }

  uint32_t poll(std::span<rdma::WorkCompletion, rdma::kPollBatch> batch) override {
    advance();
    peer_->advance();
    uint32_t count = 0;
    for (; count < batch.size() && !completions_.empty(); completions_.pop_front()) {
      const rdma::WrId wr_id = rdma::WrId::unpack(completions_.front().id);
      if (wr_id.purpose != rdma::WrId::Purpose::kReceive) qps_[wr_id.qp].unreaped -= wr_id.count;
      batch[count++] = completions_.front();
    }
    return count;
  }

  void wait(Nanos limit) override {
    peer_->advance();
    if (completions_.empty()) sleep_for(limit);
  }

 private:
  struct Send {
    rdma::Message message;
    rdma::Chain::Request request;
    uint64_t number;
  };
  struct Qp {
    std::deque<Send> sends;
    std::deque<rdma::Receive> receives;
    uint32_t unreaped = 0;
  };

  bool consumes_receive(Verb verb) const { return verb == Verb::kSend || (verb == Verb::kWrite && layout_.immediate); }

  // Carries out some of the waiting requests.
  void advance() {
    for (uint32_t attempt = 0; attempt < 8; ++attempt) {
      const uint32_t qp = random_() % qps_.size();
      std::deque<Send>& sends = qps_[qp].sends;
      if (sends.empty()) continue;
      const bool receives = consumes_receive(sends.front().message.verb);
      if (receives && peer_->qps_[qp].receives.empty()) continue;
      // A run that ends in a signalled request completes as a whole, so only a lone signalled one can jump the queue.
      auto send = sends.begin();
      if (fabric_.order == FakeFabric::Order::kBalanced || (fabric_.order == FakeFabric::Order::kAny && !receives))
        send += static_cast<ptrdiff_t>(random_() % sends.size());
      if (rdma::WrId::unpack(send->request.id).count > 1) send = sends.begin();
      carry_out(qp, *send);
      sends.erase(send);
    }
  }

  void carry_out(uint32_t qp, const Send& send) {
    const rdma::Message& message = send.message;
    const uint32_t offset = message.slot_offset(send.request.sequence);
    if (offset + message.length > layout_.area_bytes) return fail(Error("an access is out of bounds"));
    if (message.verb != Verb::kSend && !peer_->layout_.exposed) return fail(Error("the peer's memory is not exposed"));
    if (fabric_.requests == fabric_.dropped_request) {
      ++fabric_.requests;
      return complete({send.request.id});
    }
    std::byte* const local = arena_.qp_memory(qp) + message.local_area + offset;
    std::byte* remote = peer_->arena_.qp_memory(qp) + layout_.area_bytes + offset;
    if (consumes_receive(message.verb)) {
      const rdma::Receive receive = peer_->qps_[qp].receives.front();
      peer_->qps_[qp].receives.pop_front();
      if (message.verb == Verb::kSend) remote = peer_->arena_.qp_memory(qp) + receive.local;
      peer_->complete({receive.id, message.length, static_cast<uint32_t>(send.request.sequence & rdma::kNumberMask)});
    }
    const bool outbound = message.verb == Verb::kSend || message.verb == Verb::kWrite;
    std::byte* const destination = outbound ? remote : local;
    std::memcpy(destination, outbound ? local : remote, message.length);
    if (message.verb == Verb::kFetchAndAdd || message.verb == Verb::kCompareAndSwap) {
      auto& word = *reinterpret_cast<uint64_t*>(remote);
      if (message.verb == Verb::kFetchAndAdd || word == message.lap(send.request.sequence)) ++word;
    }
    if (fabric_.requests++ == fabric_.corrupted_request) *destination ^= std::byte{1};
    if (send.number < latest_) ++fabric_.overtakes;
    latest_ = std::max(latest_, send.number);
    if (send.request.signalled) complete({send.request.id, 0});
  }

  void complete(const rdma::WorkCompletion& completion) {
    completions_.push_back(completion);
    if (completions_.size() > layout_.completion_depth) fail(Error("the completion queue overflows"));
  }

  FakeFabric& fabric_;
  std::minstd_rand random_;
  rdma::QueueLayout layout_;
  rdma::Arena arena_;
  std::vector<Qp> qps_;
  std::deque<rdma::WorkCompletion> completions_;
  FakeAdapter* peer_ = nullptr;
  uint64_t posted_ = 0;
  uint64_t latest_ = 0;  // The highest number of a request that has been carried out.
};

std::unique_ptr<Connection> connect_fake(const LinkSpec& spec, Role role, Peer* peer) {
  return rdma::connect_over(std::make_unique<FakeAdapter>(spec, role, *peer), spec, {}, *peer);
}

}  // namespace

const Transport& fake_rdma_transport(FakeFabric& fabric) {
  static const Transport transport = rdma::complete({.name = "fake-rdma", .connect = connect_fake});
  current_fabric() = &fabric;
  return transport;
}

}  // namespace rackgauge
