#include "transport/urma/adapter.h"

namespace rackgauge::urma {
namespace {

using rdma::Verb;
using rdma::WcError;

// By a completion record's status, from 1.
constexpr auto kWcErrors = std::to_array<WcError>(
    {WcError::kUnsupported, WcError::kLocalLength, WcError::kLocalOperation, WcError::kLocalAccess,
     WcError::kBadResponse, WcError::kRemoteRequest, WcError::kRemoteOperation, WcError::kRemoteAccess,
     WcError::kNoAcknowledgement, WcError::kReceiverNotReady, WcError::kFlushed, WcError::kSuspended, WcError::kFlushed,
     WcError::kFlushed, WcError::kLocalPoison, WcError::kRemotePoison});

constexpr Nanos kShortNap = 20 * kMicrosecond;

// The requests or receives that one call posts.
uint32_t list_length(const Jetties& jetties, uint32_t wanted) {
  return jetties.bonding ? std::min(wanted, kLongestBondList) : wanted;
}

constexpr Opcode to_opcode(Verb verb, bool immediate) {
  if (verb == Verb::kSend) return immediate ? Opcode::kSendImmediate : Opcode::kSend;
  if (verb == Verb::kWrite) return immediate ? Opcode::kWriteImmediate : Opcode::kWrite;
  if (verb == Verb::kRead) return Opcode::kRead;
  return verb == Verb::kCompareAndSwap ? Opcode::kCompareAndSwap : Opcode::kFetchAndAdd;
}

}  // namespace

UrmaAdapter::UrmaAdapter(Device device, const LinkSpec& spec, Role role, uint32_t jetty_number)
    : jetties_(std::move(device), spec, role, jetty_number),
      urma_(jetties_.device.library()),
      // --verify wants messages in order, which a balanced bond keeps only within each of its paths.
      order_flags_(spec.verify && jetties_.layout.reliable ? SendRequest::kInOrder : 0),
      most_per_signal_(can_fail_over(jetties_.bonding) ? 1 : UINT32_MAX),
      sends_(list_length(jetties_, jetties_.layout.post_list)),
      local_sges_(sends_.size() * jetties_.layout.sge_count),
      remote_sges_(sends_.size()),
      receives_(list_length(jetties_, jetties_.layout.receive_depth)),
      receive_sges_(receives_.size()) {}

// Sets up everything in the work requests but the addresses, which are all that changes while one QP carries one kind
// of message.
[[gnu::noinline]] void UrmaAdapter::prepare(const Jetties::Qp& qp, const rdma::Message& message, uint32_t count) {
  const Verb verb = message.verb;
  // The read with which --verify checks a write is in one piece, since a read may have fewer than a write.
  const uint32_t sge_count = verb == layout().verb && message.length % layout().sge_count == 0 ? layout().sge_count : 1;
  const bool inlined = (verb == Verb::kSend || verb == Verb::kWrite) && message.length <= jetties_.inline_bytes;
  const Opcode opcode = to_opcode(verb, layout().immediate || (layout().numbered && verb == Verb::kSend));
  const bool has_immediate = opcode == Opcode::kSendImmediate || opcode == Opcode::kWriteImmediate;
  prepared_ = {.qp = &qp,
               .verb = verb,
               .carries_sequence = verb == Verb::kCompareAndSwap || (layout().numbered && has_immediate),
               .length = message.length,
               .count = count,
               .sge_count = sge_count,
               .flags = order_flags_ | (inlined ? SendRequest::kInline : 0)};
  std::fill_n(local_sges_.begin(), count * sge_count,
              Sge{0, sge_count == 1 ? message.length : message.length / sge_count, qp.segment});
  for (uint32_t index = 0; index < count; ++index) {
    SendRequest& send = sends_[index];
    const SgList local{&local_sges_[index * sge_count], sge_count};
    const SgList remote{&remote_sges_[index], 1};
    *remote.list = {0, message.length, qp.remote_segment};
    send.opcode = opcode;
    send.target = qp.target.get();
    if (verb == Verb::kSend) {
      send.message = {.source = local};
    } else if (verb == Verb::kWrite) {
      send.transfer = {.source = local, .destination = remote};
    } else if (verb == Verb::kRead) {
      send.transfer = {.source = remote, .destination = local};
    } else {
      send.atomic = {remote.list, local.list, 1};
    }
  }
}

bool UrmaAdapter::is_prepared(const Jetties::Qp& qp, const rdma::Message& message, uint32_t count) const {
  return prepared_.qp == &qp && prepared_.verb == message.verb && prepared_.length == message.length &&
         prepared_.count >= count;
}

[[gnu::always_inline]] inline void UrmaAdapter::address(uint32_t index, const rdma::Message& message,
                                                        const rdma::Chain::Request& request) {
  SendRequest& send = sends_[index];
  const uint32_t offset = message.slot_offset(request.sequence);
  send.flags = prepared_.flags | (request.signalled ? SendRequest::kSignalled : 0);
  send.user = request.id;
  remote_sges_[index].address = prepared_.qp->remote_address + offset;
  Sge* local = &local_sges_[index * prepared_.sge_count];
  local->address = reinterpret_cast<uintptr_t>(prepared_.qp->memory) + message.local_area + offset;
  for (uint32_t sge = 1; sge < prepared_.sge_count; ++sge) local[sge].address = local[sge - 1].address + local->length;
  if (!prepared_.carries_sequence) return;
  if (message.verb == Verb::kCompareAndSwap) {
    send.atomic.operand = message.lap(request.sequence);
    send.atomic.replacement = send.atomic.operand + 1;
  } else {
    (message.verb == Verb::kSend ? send.message.immediate : send.transfer.immediate) =
        request.sequence & rdma::kNumberMask;
  }
}

[[gnu::always_inline]] inline void UrmaAdapter::submit(uint32_t count) {
  sends_[count - 1].next = nullptr;
  const Status status = urma_.post_jetty_send_wr(prepared_.qp->jetty.get(), sends_.data(), &refused_);
  if (status != 0) fail_call("the device refused a request", status);
}

// A lone request is the usual case wherever latency matters, so it skips the loops.
void UrmaAdapter::post(const rdma::Message& message, const rdma::Chain& chain) {
  if (chain.left > 1 || !is_prepared(jetties_.qps()[chain.wr_id.qp], message, 1)) return post_lists(message, chain);
  address(0, message,
          {rdma::WrId{chain.wr_id.purpose, chain.wr_id.qp, 1, chain.wr_id.first}.pack(), chain.sequence, true});
  submit(1);
}

[[gnu::noinline]] void UrmaAdapter::post_lists(const rdma::Message& shared, const rdma::Chain& whole) {
  // Copies, which can stay in registers.
  const rdma::Message message = shared;
  rdma::Chain chain = whole;
  chain.signal_every = std::min(chain.signal_every, most_per_signal_);
  const Jetties::Qp& qp = jetties_.qps()[chain.wr_id.qp];
  while (chain.left > 0 && !fault()) {
    const uint32_t count = std::min<size_t>(chain.left, sends_.size());
    if (!is_prepared(qp, message, count)) prepare(qp, shared, count);
    for (uint32_t index = 0; index < count; ++index) {
      address(index, message, chain.next());
      sends_[index].next = sends_.data() + index + 1;
    }
    submit(count);
  }
}

void UrmaAdapter::post_receives(uint32_t qp, std::span<const rdma::Receive> chain) {
  const Jetties::Qp& on = jetties_.qps()[qp];
  while (!chain.empty()) {
    const size_t count = std::min(chain.size(), receives_.size());
    for (size_t index = 0; index < count; ++index) {
      receive_sges_[index] = {reinterpret_cast<uintptr_t>(on.memory) + chain[index].local, layout().receive_length,
                              on.segment};
      receives_[index] = {
          {&receive_sges_[index], 1}, chain[index].id, index + 1 < count ? &receives_[index + 1] : nullptr};
    }
    ReceiveRequest* refused = nullptr;
    const Status status = urma_.post_jetty_recv_wr(on.jetty.get(), receives_.data(), &refused);
    if (status != 0) return fail_call("the device refused a receive buffer", status);
    chain = chain.subspan(count);
  }
}

// Adds records from the second completion queue to the `filled` that there are. Returns their sum, or a failure.
[[gnu::noinline]] int UrmaAdapter::poll_receives(int filled) {
  if (filled < 0 || filled == rdma::kPollBatch || layout().receive_depth == 0) return filled;
  const int count = urma_.poll_jfc(jetties_.receive_completions(), rdma::kPollBatch - filled, &records_[filled]);
  return count < 0 ? count : filled + count;
}

uint32_t UrmaAdapter::poll(std::span<rdma::WorkCompletion, rdma::kPollBatch> batch) {
  int count = urma_.poll_jfc(jetties_.completions(), rdma::kPollBatch, records_.data());
  if (jetties_.receive_completions() != nullptr) [[unlikely]] {
    count = poll_receives(count);
  }
  if (count < 0) [[unlikely]] {
    fail_call("cannot poll the completion queue", kGeneralFailure);
    return 0;
  }
  for (int index = 0; index < count; ++index) {
    const Record& record = records_[index];
    // Some failures carry no valid id, so none is passed on.
    if (record.status != 0) [[unlikely]] {
      fail_with(record);
      return index;
    }
    batch[index] = {record.user, record.length, static_cast<uint32_t>(record.immediate)};
  }
  return count;
}

// Arming misses what has already arrived, so the caller gets to poll once more before the first sleep.
void UrmaAdapter::wait(Nanos limit) {
  if (!std::exchange(armed_, true)) {
    for (CompletionQueue* queue : {jetties_.completions(), jetties_.receive_completions()}) {
      const Status status = queue == nullptr ? 0 : urma_.rearm_jfc(queue, false);
      if (status != 0) fail_call("cannot ask for events", status);
    }
    return;
  }
  // The library waits only whole milliseconds.
  if (limit < kMillisecond) return sleep_for(std::min(limit, kShortNap));
  CompletionQueue* queue = nullptr;
  if (urma_.wait_jfc(jetties_.events(), 1, static_cast<int>(limit / kMillisecond), &queue) == 1) {
    uint32_t events = 1;
    urma_.ack_jfc(&queue, &events, 1);
    armed_ = false;
  }
}

void UrmaAdapter::fail_call(const char* action, Status status) { fail(status_error(action, status)); }

void UrmaAdapter::fail_with(const Record& record) {
  bool down = false;
  try {
    down = jetties_.device.is_down();
  } catch (const Error&) {
    down = true;
  }
  fail(rdma::completion_error(record.status <= kWcErrors.size() ? kWcErrors[record.status - 1] : WcError::kOther,
                              fmt::format("URMA status {}", record.status), jetties_.device.name(), down));
}

}  // namespace rackgauge::urma
