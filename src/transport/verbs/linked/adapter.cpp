// The data path: requests become work requests, and work completions come back.

#include <poll.h>

#include "transport/verbs/driver.h"
#include "transport/verbs/linked/queue_pairs.h"

namespace rackgauge::verbs {
namespace {

using rdma::Verb;
using rdma::WcError;

constexpr auto kWcErrors = std::to_array<std::pair<ibv_wc_status, WcError>>({
    {IBV_WC_LOC_LEN_ERR, WcError::kLocalLength},
    {IBV_WC_LOC_QP_OP_ERR, WcError::kLocalOperation},
    {IBV_WC_LOC_PROT_ERR, WcError::kLocalAccess},
    {IBV_WC_LOC_ACCESS_ERR, WcError::kLocalAccess},
    {IBV_WC_WR_FLUSH_ERR, WcError::kFlushed},
    {IBV_WC_BAD_RESP_ERR, WcError::kBadResponse},
    {IBV_WC_REM_INV_REQ_ERR, WcError::kRemoteRequest},
    {IBV_WC_REM_ACCESS_ERR, WcError::kRemoteAccess},
    {IBV_WC_REM_OP_ERR, WcError::kRemoteOperation},
    {IBV_WC_REM_ABORT_ERR, WcError::kRemoteOperation},
    {IBV_WC_RETRY_EXC_ERR, WcError::kNoAcknowledgement},
    {IBV_WC_RESP_TIMEOUT_ERR, WcError::kNoAcknowledgement},
    {IBV_WC_RNR_RETRY_EXC_ERR, WcError::kReceiverNotReady},
});

ibv_wr_opcode to_opcode(Verb verb, bool immediate) {
  if (verb == Verb::kSend) return immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
  if (verb == Verb::kWrite) return immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
  if (verb == Verb::kRead) return IBV_WR_RDMA_READ;
  return verb == Verb::kCompareAndSwap ? IBV_WR_ATOMIC_CMP_AND_SWP : IBV_WR_ATOMIC_FETCH_AND_ADD;
}

class VerbsAdapter final : public rdma::Adapter {
 public:
  VerbsAdapter(const LinkSpec& spec, Role role, Peer& peer)
      : pairs_(spec, role, peer),
        sends_(pairs_.layout.post_list),
        send_sges_(sends_.size() * pairs_.layout.sge_count),
        receives_(pairs_.layout.receive_depth),
        receive_sges_(receives_.size()) {}

  LinkFacts facts() const { return pairs_.facts(); }
  const rdma::QueueLayout& layout() const override { return pairs_.layout; }
  const rdma::Arena& arena() const override { return pairs_.arena; }

  void post(const rdma::Message& message, const rdma::Chain& whole) override {
    rdma::Chain chain = whole;
    const QueuePairs::Qp& qp = pairs_.qps()[chain.wr_id.qp];
    const Verb verb = message.verb;
    const uint32_t sge_count =
        layout().sge_count > 1 && message.length % layout().sge_count == 0 ? layout().sge_count : 1;
    const uint32_t sge_length = sge_count == 1 ? message.length : message.length / sge_count;
    const bool inlined = (verb == Verb::kSend || verb == Verb::kWrite) && message.length <= pairs_.inline_bytes();
    const ibv_wr_opcode opcode = to_opcode(verb, layout().immediate || layout().numbered);
    do {
      const std::span<ibv_send_wr> list(sends_.data(), std::min(chain.left, layout().post_list));
      ibv_sge* sge = send_sges_.data();
      for (ibv_send_wr& send : list) {
        const rdma::Chain::Request request = chain.next();
        send.wr_id = request.id;
        send.next = &send + 1;
        send.sg_list = sge;
        send.num_sge = static_cast<int>(sge_count);
        send.opcode = opcode;
        send.imm_data = htobe32(request.sequence);
        send.send_flags = (request.signalled ? IBV_SEND_SIGNALED : 0) | (inlined ? IBV_SEND_INLINE : 0);
        address(send, qp, message, request.sequence);
        const uintptr_t local =
            reinterpret_cast<uintptr_t>(qp.memory) + message.local_area + message.slot_offset(request.sequence);
        for (uint32_t index = 0; index < sge_count; ++index)
          *sge++ = {local + index * sge_length, sge_length, qp.region->lkey};
      }
      list.back().next = nullptr;
      ibv_send_wr* refused = nullptr;
      const int status = ibv_post_send(qp.handle.get(), list.data(), &refused);
      if (status != 0) return fail_call("the adapter refused a request", status);
    } while (chain.left > 0);
  }

  void post_receives(uint32_t qp, std::span<const rdma::Receive> chain) override {
    const QueuePairs::Qp& on = pairs_.qps()[qp];
    for (size_t index = 0; index < chain.size(); ++index) {
      receive_sges_[index] = {reinterpret_cast<uintptr_t>(on.memory) + chain[index].local, layout().receive_length,
                              on.region->lkey};
      receives_[index] = {chain[index].id, index + 1 < chain.size() ? &receives_[index + 1] : nullptr,
                          &receive_sges_[index], 1};
    }
    ibv_recv_wr* refused = nullptr;
    const int status = ibv_post_recv(on.handle.get(), receives_.data(), &refused);
    if (status != 0) fail_call("the adapter refused a receive buffer", status);
  }

  uint32_t poll(std::span<rdma::WorkCompletion, rdma::kPollBatch> batch) override {
    const int count = ibv_poll_cq(pairs_.completions(), rdma::kPollBatch, completions_.data());
    if (count < 0) [[unlikely]] {
      fail_call("cannot poll the completion queue", EIO);
      return 0;
    }
    for (int index = 0; index < count; ++index) {
      const ibv_wc& completion = completions_[index];
      if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
        fail_with(completion.status);
        return index;
      }
      batch[index] = {completion.wr_id, completion.byte_len, be32toh(completion.imm_data)};
    }
    return count;
  }

  // Arming misses what has already arrived, so the caller gets to poll once more before the first sleep.
  void wait(Nanos limit) override {
    ibv_cq* queue = pairs_.completions();
    if (!std::exchange(armed_, true)) {
      if (const int status = ibv_req_notify_cq(queue, 0); status != 0) fail_call("cannot ask for events", status);
      return;
    }
    pollfd channel{.fd = pairs_.events()->fd, .events = POLLIN, .revents = 0};
    const timespec timeout = to_timespec(limit);
    void* unused = nullptr;
    if (ppoll(&channel, 1, &timeout, nullptr) == 1 && verbs_.get_cq_event(pairs_.events(), &queue, &unused) == 0) {
      verbs_.ack_cq_events(queue, 1);
      armed_ = false;
    }
  }

 private:
  void address(ibv_send_wr& send, const QueuePairs::Qp& qp, const rdma::Message& message, uint64_t sequence) const {
    const Verb verb = message.verb;
    const uint64_t remote = qp.remote.address + message.slot_offset(sequence);
    if (verb == Verb::kSend) {
      send.wr.ud = {pairs_.datagram_address(), qp.remote.qpn, QueuePairs::kDatagramKey};
    } else if (verb == Verb::kWrite || verb == Verb::kRead) {
      send.wr.rdma = {remote, qp.remote.rkey};
    } else {
      send.wr.atomic = {remote, verb == Verb::kFetchAndAdd ? 1 : message.lap(sequence), message.lap(sequence) + 1,
                        qp.remote.rkey};
    }
  }

  [[gnu::cold]] void fail_call(const std::string& action, int status) {
    fail(Error(action + ": " + errno_text(status), kDriverHint));
  }

  [[gnu::cold]] void fail_with(ibv_wc_status status) {
    const auto* const known = std::ranges::find(kWcErrors, status, &std::pair<ibv_wc_status, WcError>::first);
    fail(rdma::completion_error(known == kWcErrors.end() ? WcError::kOther : known->second,
                                verbs_.wc_status_str(status), pairs_.port.device(), !pairs_.port.is_active()));
  }

  const Verbs& verbs_ = Verbs::load();
  QueuePairs pairs_;
  bool armed_ = false;
  std::vector<ibv_send_wr> sends_;
  std::vector<ibv_sge> send_sges_;
  std::vector<ibv_recv_wr> receives_;
  std::vector<ibv_sge> receive_sges_;
  std::array<ibv_wc, rdma::kPollBatch> completions_{};
};

}  // namespace

std::unique_ptr<Connection> connect(const LinkSpec& spec, Role role, Peer* peer) {
  auto adapter = std::make_unique<VerbsAdapter>(spec, role, *peer);
  LinkFacts facts = adapter->facts();
  return rdma::connect_over(std::move(adapter), spec, std::move(facts), *peer);
}

}  // namespace rackgauge::verbs
