
#include "transport/content.h"
#include "transport/rdma/endpoints.h"
#include "transport/rdma/in_flight.h"

namespace rackgauge::rdma {
namespace {

// Sends and checks whole messages.
template <typename Interface>
class MessageEndpoint : public QueueEndpoint<Interface> {
 public:
  MessageEndpoint(Queues& on_queues, const StepParams& step)
      : QueueEndpoint<Interface>(on_queues, step),
        qps(this->layout.qp_count),
        unfinished_(this->layout.verify ? qps.size() : 0, Window(this->layout)) {}

 protected:
  struct Qp {
    uint64_t sent = 0;
    uint64_t arrived = 0;
  };

  // Under --verify, a message keeps its slot until its own request has completed, which later ones may do first.
  uint32_t send_room(uint32_t qp) const {
    const uint32_t room = this->queues.room(qp);
    return this->layout.verify ? std::min(room, unfinished_[qp].room_from(qps[qp].sent)) : room;
  }

  // Returns how many there was room for.
  uint32_t send_messages(uint32_t qp, uint64_t wanted) {
    const uint32_t count = std::min<uint64_t>(wanted, send_room(qp));
    const uint64_t first = std::exchange(qps[qp].sent, qps[qp].sent + count);
    for (uint64_t sequence = first; this->layout.verify && sequence < first + count; ++sequence)
      this->fill_message(qp, this->message.slot_offset(sequence), this->message_number(qp, sequence));
    if (count > 0) this->queues.post(this->message, {{WrId::Purpose::kOperation, qp, 0, first}, first, count});
    return count;
  }

  void note_sent(const WrId& wr_id) {
    if (!this->layout.verify || wr_id.purpose != WrId::Purpose::kOperation) return;
    unfinished_[wr_id.qp].retire(unfinished_[wr_id.qp].first_sequence(wr_id), wr_id.count);
  }

  // A write with immediate data lies in its slot, not in the receive's buffer. A send says which it is, since a bond
  // that balances its paths delivers them out of order.
  void check_arrival(const Arrival& arrival) {
    uint64_t sequence = qps[arrival.qp].arrived;
    if (this->layout.verb == Verb::kWrite) {
      return this->check_message(arrival.qp, this->layout.area_bytes + this->message.slot_offset(sequence),
                                 this->message_number(arrival.qp, sequence));
    }
    constexpr uint64_t kHalfRange = (kNumberMask + 1) / 2;
    sequence += ((arrival.number - sequence + kHalfRange) & kNumberMask) - kHalfRange;
    const uint64_t op = this->message_number(arrival.qp, sequence);
    if (arrival.length != this->size) {
      this->fail(Error(fmt::format("{}: operation {} arrived with {} bytes of {}", flag("--verify"), op, arrival.length,
                                   this->size)));
    }
    this->check_message(arrival.qp, arrival.offset, op);
  }

  std::vector<Qp> qps;

 private:
  std::vector<Window> unfinished_;
};

// With one QP an operation's sequence number is its own number, and the dispatcher is not used.
template <bool kSeveralQps>
class AnsweredInitiator final : public MessageEndpoint<Initiator> {
 public:
  AnsweredInitiator(Queues& on_queues, const StepParams& step)
      : MessageEndpoint(on_queues, step), dispatcher_(layout), answered_(size_t{layout.qp_count} * layout.qp_window) {}

  uint32_t post(uint64_t first, uint32_t count) override {
    count = std::min<uint64_t>(count, reported_ + answered_.size() - first);
    if constexpr (!kSeveralQps) return send_messages(0, count);
    return dispatcher_.deal(
        first, count, 1,
        [this](uint32_t qp) {
          return std::min<uint32_t>(send_room(qp), qps[qp].arrived + layout.qp_window - qps[qp].sent);
        },
        [this](uint32_t qp, uint32_t run) {
          const uint64_t sequence = qps[qp].sent;
          send_messages(qp, run);
          return sequence;
        });
  }

  Reaped reap(std::span<Completion> batch) override {
    queues.poll(
        [this](const WrId& wr_id) {
          note_sent(wr_id);
          mark_ready(wr_id.qp);
        },
        [this](const Arrival& arrival) { take_answer(arrival); });
    const uint32_t completions = std::min<size_t>(unreported_, batch.size());
    for (Completion& completion : batch.first(completions)) {
      completion = answered_[--unreported_];
      reported_ += completion.count;
    }
    return {completions, progress(completions > 0)};
  }

 private:
  void mark_ready(uint32_t qp) {
    if constexpr (kSeveralQps) dispatcher_.mark_ready(qp);
  }

  void take_answer(const Arrival& arrival) {
    const uint32_t qp = arrival.qp;
    const bool is_echo = layout.answer == Answer::kEcho;
    const uint32_t ops = is_echo ? 1 : arrival.length;
    if (ops > qps[qp].sent - qps[qp].arrived) {
      fail(Error("the peer answered an operation that was never sent"));
      return;
    }
    if (is_echo && layout.verify) check_arrival(arrival);
    for (uint32_t index = 0; index < ops; ++index) {
      const uint64_t sequence = qps[qp].arrived++;
      append(answered_.data(), unreported_, kSeveralQps ? dispatcher_.operation(qp, sequence) : sequence, 1);
    }
    mark_ready(qp);
  }

  Dispatcher dispatcher_;
  std::vector<Completion> answered_;  // Acknowledgements on several QPs can be more than a batch.
  uint32_t unreported_ = 0;           // Entries of answered_ that the engine has yet to reap.
  uint64_t reported_ = 0;             // Operations that it has reaped.
};

class MessageResponder final : public MessageEndpoint<Responder> {
 public:
  MessageResponder(Queues& on_queues, const StepParams& step, uint32_t acknowledge_every)
      : MessageEndpoint(on_queues, step),
        acknowledge_every_(acknowledge_every),
        // A write does not wait for the responder, so its slot may already have been overwritten.
        checks_(layout.verify && (layout.verb == Verb::kSend || layout.answer == Answer::kEcho)) {
    owing_.reserve(layout.qp_count);
  }

  Progress serve() override {
    const uint32_t polled = queues.poll([this](const WrId& wr_id) { note_sent(wr_id); },
                                        [this](const Arrival& arrival) {
                                          const uint32_t qp = arrival.qp;
                                          if (checks_) check_arrival(arrival);
                                          if (layout.answer != Answer::kCompletion && owed(qp) == 0)
                                            owing_.push_back(qp);
                                          ++qps[qp].arrived;
                                          ++served_;
                                        });
    std::erase_if(owing_, [&](uint32_t qp) {
      answer(qp, polled == 0);
      return owed(qp) == 0;
    });
    return progress(polled > 0);
  }

  uint64_t served() const override { return served_; }

 private:
  uint64_t owed(uint32_t qp) const { return qps[qp].arrived - qps[qp].sent; }

  void answer(uint32_t qp, bool idle) {
    if (layout.answer == Answer::kEcho) {
      send_messages(qp, owed(qp));
      return;
    }
    if (owed(qp) < acknowledge_every_ && !idle) return;
    while (owed(qp) > 0 && queues.room(qp) > 0) {
      const uint32_t ops = std::min<uint64_t>(owed(qp), kLongestAcknowledgement);
      queues.post({.length = ops}, {{WrId::Purpose::kUntracked, qp}, 0, 1});
      qps[qp].sent += ops;
    }
  }

  uint32_t acknowledge_every_;
  bool checks_;
  std::vector<uint32_t> owing_;
  uint64_t served_ = 0;
};

}  // namespace

std::unique_ptr<Initiator> make_answered_initiator(Queues& queues, const StepParams& step) {
  if (!queues.layout().reliable) return make_datagram_initiator(queues, step);
  if (queues.layout().qp_count > 1) return std::make_unique<AnsweredInitiator<true>>(queues, step);
  return std::make_unique<AnsweredInitiator<false>>(queues, step);
}

std::unique_ptr<Responder> make_responder(Queues& queues, const StepParams& step, uint32_t acknowledge_every) {
  if (!queues.layout().reliable) return make_datagram_responder(queues, step, acknowledge_every);
  return std::make_unique<MessageResponder>(queues, step, acknowledge_every);
}

}  // namespace rackgauge::rdma
