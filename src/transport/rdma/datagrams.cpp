// Echoes and sends on an unreliable link. Each datagram has its operation's number as its immediate data, so nothing
// depends on the payload, which may be a single byte or lie in a GPU. An acknowledgement has the number of the first
// datagram that it is for, and one byte for each.
#include "transport/rdma/endpoints.h"
#include "transport/rdma/in_flight.h"

namespace rackgauge::rdma {
namespace {

template <typename Interface>
class DatagramEndpoint : public QueueEndpoint<Interface> {
 public:
  template <typename... Arguments>
  DatagramEndpoint(Queues& on_queues, const StepParams& step, const Arguments&... arguments)
      : QueueEndpoint<Interface>(on_queues, step, arguments...), next_slot_(this->layout.qp_count) {}

 protected:
  // Under --verify, a message keeps its slot until the adapter has sent it.
  uint32_t send_room(uint32_t qp) const {
    const uint32_t room = this->queues.room(qp);
    if (!this->layout.verify) return room;
    return std::min(room, this->layout.qp_window - std::min(this->layout.send_depth - room, this->layout.qp_window));
  }

  void send_datagrams(uint32_t qp, uint32_t number, uint32_t count) {
    if (!this->layout.verify) return this->queues.post(this->message, {{WrId::Purpose::kUntracked, qp}, number, count});
    for (uint32_t index = 0; index < count; ++index) {
      Message own = this->message;
      own.local_area = own.slot_offset(next_slot_[qp]++);
      own.slot_bits = 0;
      this->fill_message(qp, own.local_area, (number + index) & kNumberMask);
      this->queues.post(own, {{WrId::Purpose::kUntracked, qp}, number + index, 1});
    }
  }

  // A datagram of another length is left over from an earlier step.
  bool accept(const Arrival& arrival) {
    if (arrival.length != this->size) return false;
    if (this->layout.verify) this->check_message(arrival.qp, arrival.offset, arrival.number & kNumberMask);
    return true;
  }

 private:
  std::vector<uint32_t> next_slot_;
};

class RdmaDatagramInitiator final : public DatagramEndpoint<DatagramInitiator> {
 public:
  RdmaDatagramInitiator(Queues& on_queues, const StepParams& step)
      : DatagramEndpoint(on_queues, step, on_queues.layout().loss_timeout),
        dispatcher_(layout),
        in_flight_(layout.qp_count),
        qp_of_(2 * tracked_datagrams(layout.depth), kReleased) {
    queues.datagram_numbers().begin_step();
  }

  uint32_t post(uint64_t first, uint32_t count) override {
    DatagramNumbers& numbers = queues.datagram_numbers();
    return dispatcher_.deal(
        first, count, layout.qp_count == 1 ? count : 1,
        [this](uint32_t qp) { return std::min(send_room(qp), layout.qp_window - in_flight_[qp]); },
        [&](uint32_t qp, uint32_t run) {
          send_datagrams(qp, numbers.of(first), run);
          numbers.add_posted(run);
          in_flight_[qp] += run;
          for (const uint64_t end = first + run; first < end; ++first) qp_of(first) = qp;
          return first - run;
        });
  }

  Reaped reap(std::span<Completion> batch) override {
    uint32_t completions = 0;
    const uint32_t polled = queues.poll([this](const WrId& wr_id) { dispatcher_.mark_ready(wr_id.qp); },
                                        [&](const Arrival& arrival) {
                                          if (const std::optional<Completion> ops = answered_by(arrival))
                                            batch[completions++] = *ops;
                                        });
    for (const auto& [first, count] : batch.first(completions)) {
      for (uint64_t op = first; op < first + count; ++op) release(op);
    }
    return {completions, progress(polled > 0)};
  }

  void release(uint64_t op) override {
    const uint32_t qp = std::exchange(qp_of(op), kReleased);
    if (qp == kReleased) return;
    --in_flight_[qp];
    dispatcher_.mark_ready(qp);
  }

 private:
  static constexpr uint16_t kReleased = UINT16_MAX;

  uint16_t& qp_of(uint64_t op) { return qp_of_[op & (qp_of_.size() - 1)]; }

  std::optional<Completion> answered_by(const Arrival& arrival) {
    const bool is_echo = layout.answer == Answer::kEcho;
    if (is_echo && !accept(arrival)) return std::nullopt;
    return queues.datagram_numbers().operations(arrival.number, is_echo ? 1 : arrival.length);
  }

  Dispatcher dispatcher_;
  std::vector<uint32_t> in_flight_;  // On each QP, without the overdue.
  std::vector<uint16_t> qp_of_;      // By operation, while it is in flight.
};

class RdmaDatagramResponder final : public DatagramEndpoint<Responder> {
 public:
  RdmaDatagramResponder(Queues& on_queues, const StepParams& step, uint32_t acknowledge_every)
      : DatagramEndpoint(on_queues, step), acknowledge_every_(std::min(acknowledge_every, kLongestAcknowledgement)) {
    owed_.reserve(size_t{layout.qp_count} * layout.send_depth + kPollBatch);
  }

  Progress serve() override {
    const uint32_t polled = queues.poll([](const WrId&) {},
                                        [this](const Arrival& arrival) {
                                          if (accept(arrival)) owe_answer(arrival);
                                        });
    for (Run& run : owed_) answer(run, polled == 0 || &run != &owed_.back());
    std::erase_if(owed_, [](const Run& run) { return run.count == 0; });
    return progress(polled > 0);
  }

  uint64_t served() const override { return served_; }

 private:
  // Datagrams with consecutive numbers that came by one QP.
  struct Run {
    uint32_t qp;
    uint32_t number;
    uint32_t count;
  };

  // With no room to remember it, the datagram goes unanswered, as if it had been lost.
  void owe_answer(const Arrival& arrival) {
    ++served_;
    Run* const last = owed_.empty() ? nullptr : &owed_.back();
    if (last != nullptr && last->qp == arrival.qp && last->number + last->count == arrival.number) {
      ++last->count;
    } else if (owed_.size() < owed_.capacity()) {
      owed_.push_back({arrival.qp, arrival.number, 1});
    }
  }

  void answer(Run& run, bool is_complete) {
    const bool is_echo = layout.answer == Answer::kEcho;
    if (!is_echo && !is_complete && run.count < acknowledge_every_) return;
    while (run.count > 0 && send_room(run.qp) > 0) {
      const uint32_t ops = std::min(run.count, is_echo ? send_room(run.qp) : kLongestAcknowledgement);
      if (is_echo) {
        send_datagrams(run.qp, run.number, ops);
      } else {
        queues.post({.length = ops}, {{WrId::Purpose::kUntracked, run.qp}, run.number, 1});
      }
      run = {run.qp, run.number + ops, run.count - ops};
    }
  }

  uint32_t acknowledge_every_;
  std::vector<Run> owed_;
  uint64_t served_ = 0;
};

}  // namespace

std::unique_ptr<Initiator> make_datagram_initiator(Queues& queues, const StepParams& step) {
  return std::make_unique<RdmaDatagramInitiator>(queues, step);
}

std::unique_ptr<Responder> make_datagram_responder(Queues& queues, const StepParams& step, uint32_t acknowledge_every) {
  return std::make_unique<RdmaDatagramResponder>(queues, step, acknowledge_every);
}

}  // namespace rackgauge::rdma
