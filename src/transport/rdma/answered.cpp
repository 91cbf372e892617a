#include <fmt/core.h>

#include "transport/content.h"
#include "transport/rdma/dispatcher.h"
#include "transport/rdma/endpoints.h"
#include "transport/rdma/window.h"

namespace rackgauge::rdma {
namespace {

// Sends and checks whole messages.
template <typename Interface>
class MessageEnd : public QueueEnd<Interface> {
 public:
  MessageEnd(Queues& on_queues, const StepParams& traffic)
      : QueueEnd<Interface>(on_queues, traffic), lanes(this->shape.lanes) {}

 protected:
  struct Lane {
    uint64_t sent = 0;
    uint64_t arrived = 0;
  };

  // Returns how many there was room for.
  uint32_t send_messages(uint32_t lane, uint64_t wanted) {
    const uint32_t count = std::min<uint64_t>(wanted, this->queues.room(lane));
    const uint64_t first = std::exchange(lanes[lane].sent, lanes[lane].sent + count);
    for (uint64_t turn = first; this->shape.verify && turn < first + count; ++turn) {
      fill_content(Content::kPattern, this->message_number(lane, turn) * this->size,
                   this->bytes_at(lane, this->message.offset_of(turn)));
    }
    if (count > 0) this->queues.post(this->message, {{Ticket::Kind::kCarrier, lane}, first, count});
    return count;
  }

  // For the next message of a lane. A write with immediate data lies in its slot, not in the receive's buffer.
  void check_message(uint32_t lane, uint64_t offset, uint32_t length) {
    const uint64_t turn = lanes[lane].arrived;
    const uint64_t op = this->message_number(lane, turn);
    if (this->shape.verb == Verb::kWrite) {
      offset = this->shape.area_bytes + this->message.offset_of(turn);
    } else if (length != this->size) {
      this->fail(Error(fmt::format("--verify: operation {} arrived with {} bytes of {}", op, length, this->size)));
    }
    if (const auto corruption =
            check_content(Content::kPattern, op * this->size, this->bytes_at(lane, offset), this->size)) {
      this->fail(*corruption);
    }
  }

  std::vector<Lane> lanes;
};

// With one lane an operation's turn is its number, and the dispatcher is not used.
template <bool kSeveralLanes>
class AnsweredInitiator final : public MessageEnd<Initiator> {
 public:
  AnsweredInitiator(Queues& on_queues, const StepParams& traffic)
      : MessageEnd(on_queues, traffic), dispatcher_(shape), answered_(size_t{shape.lanes} * shape.lane_window) {}

  uint32_t post(uint64_t first, uint32_t count) override {
    count = std::min<uint64_t>(count, reported_ + answered_.size() - first);
    if constexpr (!kSeveralLanes) return send_messages(0, count);
    return dispatcher_.deal(
        first, count, 1,
        [this](uint32_t lane) {
          return std::min<uint32_t>(queues.room(lane), lanes[lane].arrived + shape.lane_window - lanes[lane].sent);
        },
        [this](uint32_t lane, uint32_t run) {
          const uint64_t turn = lanes[lane].sent;
          send_messages(lane, run);
          return turn;
        });
  }

  Reaped reap(std::span<Completion> batch) override {
    queues.poll([this](const Ticket& ticket) { mark_ready(ticket.lane); },
                [this](uint32_t lane, uint64_t offset, uint32_t length) { take_answer(lane, offset, length); });
    const uint32_t completions = std::min<size_t>(unreported_, batch.size());
    for (Completion& completion : batch.first(completions)) {
      completion = answered_[--unreported_];
      reported_ += completion.count;
    }
    return {completions, progress(completions > 0)};
  }

 private:
  void mark_ready(uint32_t lane) {
    if constexpr (kSeveralLanes) dispatcher_.mark_ready(lane);
  }

  void take_answer(uint32_t lane, uint64_t offset, uint32_t length) {
    const bool is_echo = shape.answer == Answer::kEcho;
    const uint32_t ops = is_echo ? 1 : length;
    if (ops > lanes[lane].sent - lanes[lane].arrived) {
      fail(Error("the peer answered an operation that was never sent"));
      return;
    }
    if (is_echo && shape.verify) check_message(lane, offset, length);
    for (uint32_t index = 0; index < ops; ++index) {
      const uint64_t turn = lanes[lane].arrived++;
      append(answered_.data(), unreported_, kSeveralLanes ? dispatcher_.op_of(lane, turn) : turn, 1);
    }
    mark_ready(lane);
  }

  Dispatcher dispatcher_;
  std::vector<Completion> answered_;  // Acknowledgements on several lanes can be more than a batch.
  uint32_t unreported_ = 0;           // Entries of it.
  uint64_t reported_ = 0;             // Operations.
};

class MessageResponder final : public MessageEnd<Responder> {
 public:
  MessageResponder(Queues& on_queues, const StepParams& traffic, uint32_t acknowledge_every)
      : MessageEnd(on_queues, traffic),
        acknowledge_every_(acknowledge_every),
        // Nothing holds back a plain write, so its slot may already have been overwritten.
        checks_(shape.verify && (shape.verb == Verb::kSend || shape.answer == Answer::kEcho)) {
    owing_.reserve(shape.lanes);
  }

  Progress serve() override {
    const uint32_t polled = queues.poll([](const Ticket&) {},
                                        [this](uint32_t lane, uint64_t offset, uint32_t length) {
                                          if (checks_) check_message(lane, offset, length);
                                          if (shape.answer != Answer::kCompletion && owed(lane) == 0)
                                            owing_.push_back(lane);
                                          ++lanes[lane].arrived;
                                          ++served_;
                                        });
    std::erase_if(owing_, [&](uint32_t lane) {
      answer(lane, polled == 0);
      return owed(lane) == 0;
    });
    return progress(polled > 0);
  }

  uint64_t served() const override { return served_; }

 private:
  uint64_t owed(uint32_t lane) const { return lanes[lane].arrived - lanes[lane].sent; }

  void answer(uint32_t lane, bool idle) {
    if (shape.answer == Answer::kEcho) {
      send_messages(lane, owed(lane));
      return;
    }
    if (owed(lane) < acknowledge_every_ && !idle) return;
    while (owed(lane) > 0 && queues.room(lane) > 0) {
      const uint32_t ops = std::min<uint64_t>(owed(lane), kLongestAcknowledgement);
      queues.post({.length = ops}, {{Ticket::Kind::kCarrier, lane}, 0, 1});
      lanes[lane].sent += ops;
    }
  }

  uint32_t acknowledge_every_;
  bool checks_;
  std::vector<uint32_t> owing_;
  uint64_t served_ = 0;
};

}  // namespace

std::unique_ptr<Initiator> make_answered_initiator(Queues& queues, const StepParams& traffic) {
  if (queues.shape().lanes > 1) return std::make_unique<AnsweredInitiator<true>>(queues, traffic);
  return std::make_unique<AnsweredInitiator<false>>(queues, traffic);
}

std::unique_ptr<Responder> make_responder(Queues& queues, const StepParams& traffic, uint32_t acknowledge_every) {
  return std::make_unique<MessageResponder>(queues, traffic, acknowledge_every);
}

}  // namespace rackgauge::rdma
