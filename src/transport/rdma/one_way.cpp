#include <cstring>

#include "transport/content.h"
#include "transport/rdma/dispatcher.h"
#include "transport/rdma/endpoints.h"
#include "transport/rdma/window.h"

namespace rackgauge::rdma {
namespace {

// The usual case: one lane, on which an operation's turn is its number, and nothing to verify.
class SingleLaneInitiator final : public QueueEnd<Initiator> {
 public:
  SingleLaneInitiator(Queues& on_queues, const StepParams& traffic)
      : QueueEnd(on_queues, traffic), signal_every_(traffic.signal_every), window_(shape) {}

  uint32_t post(uint64_t first, uint32_t count) override {
    count = std::min(count, window_.room_from(first));
    if (count > 0) queues.post(message, {{Ticket::Kind::kOperation, 0, 0, first}, first, count, signal_every_});
    return count;
  }

  Reaped reap(std::span<Completion> batch) override {
    uint32_t completions = 0;
    const uint32_t polled = queues.poll<false>(
        [&](const Ticket& ticket) {
          const uint64_t first = window_.turn_of(ticket);
          window_.retire(first, ticket.count);
          append(batch.data(), completions, first, ticket.count);
        },
        [](uint32_t, uint64_t, uint32_t) {});
    return {completions, progress(polled > 0)};
  }

 private:
  const uint32_t signal_every_;
  Window window_;
};

// Any number of lanes, each with a window of its own.
class OneWayInitiator final : public QueueEnd<Initiator> {
 public:
  OneWayInitiator(Queues& on_queues, const StepParams& traffic)
      : QueueEnd(on_queues, traffic),
        signal_every_(shape.verify ? 1 : traffic.signal_every),
        kind_(shape.verify && shape.verb == Verb::kWrite ? Ticket::Kind::kWritten : Ticket::Kind::kOperation),
        lanes_(shape.lanes, {Window(shape)}),
        dispatcher_(shape) {}

  uint32_t post(uint64_t first, uint32_t count) override {
    return dispatcher_.deal(
        first, count, shape.verify ? 1 : std::max(signal_every_, count / shape.lanes),
        [this](uint32_t lane) { return lanes_[lane].window.room_from(lanes_[lane].next_turn); },
        [this](uint32_t lane, uint32_t run) {
          const uint64_t turn = std::exchange(lanes_[lane].next_turn, lanes_[lane].next_turn + run);
          if (shape.verify) prepare_for_verifying(lane, turn);
          queues.post(message, {{kind_, lane, 0, turn}, turn, run, signal_every_});
          return turn;
        });
  }

  Reaped reap(std::span<Completion> batch) override {
    uint32_t completions = 0;
    const uint32_t polled = queues.poll<false>(
        [&](const Ticket& ticket) {
          Window& window = lanes_[ticket.lane].window;
          const uint64_t turn = window.turn_of(ticket);
          if (shape.verify && !is_verified(ticket.kind, ticket.lane, turn)) return;
          window.retire(turn, ticket.count);
          dispatcher_.mark_ready(ticket.lane);
          append(batch.data(), completions, dispatcher_.op_of(ticket.lane, turn), ticket.count);
        },
        [](uint32_t, uint64_t, uint32_t) {});
    return {completions, progress(polled > 0)};
  }

 private:
  struct Lane {
    Window window;
    uint64_t next_turn = 0;
  };

  void prepare_for_verifying(uint32_t lane, uint64_t turn) {
    const uint32_t offset = message.offset_of(turn);
    fill_content(Content::kPattern, message_number(lane, turn) * size, bytes_at(lane, offset));
    std::memset(bytes_at(lane, shape.area_bytes + offset).data(), 0xff, size);
  }

  // A write is first read back, and a send is checked by its receiver.
  [[gnu::noinline]] bool is_verified(Ticket::Kind kind, uint32_t lane, uint64_t turn) {
    const uint32_t offset = message.offset_of(turn);
    const std::span<const std::byte> landed = bytes_at(lane, shape.area_bytes + offset);
    if (kind == Ticket::Kind::kWritten) {
      Message read_back = message;
      read_back.verb = Verb::kRead;
      read_back.local_area = shape.area_bytes;
      queues.post(read_back, {{Ticket::Kind::kOperation, lane, 0, turn}, turn, 1});
      return false;
    }
    std::optional<Mismatch> mismatch;
    if (shape.verb == Verb::kWrite) {
      mismatch = find_mismatch(Content::kPattern, message_number(lane, turn) * size, landed);
    } else if (shape.verb == Verb::kRead) {
      mismatch = find_mismatch(Content::kPattern, offset, landed);
    } else if (shape.verb != Verb::kSend) {
      mismatch = find_mismatch(Content::kCounter, message.lap_of(turn) * kAtomicSize, landed);
    }
    if (mismatch) fail(verify_error(message_number(lane, turn), mismatch->offset, mismatch->found, mismatch->expected));
    return true;
  }

  const uint32_t signal_every_;
  const Ticket::Kind kind_;
  std::vector<Lane> lanes_;
  Dispatcher dispatcher_;
};

}  // namespace

std::unique_ptr<Initiator> make_one_way_initiator(Queues& queues, const StepParams& traffic) {
  if (queues.shape().lanes > 1 || queues.shape().verify) return std::make_unique<OneWayInitiator>(queues, traffic);
  return std::make_unique<SingleLaneInitiator>(queues, traffic);
}

}  // namespace rackgauge::rdma
