
#include "transport/content.h"
#include "transport/rdma/endpoints.h"
#include "transport/rdma/in_flight.h"

namespace rackgauge::rdma {
namespace {

// The latency test: with one operation in flight, any completion is that operation's, and there is always room.
class SequentialInitiator final : public QueueEndpoint<Initiator> {
 public:
  SequentialInitiator(Queues& on_queues, const StepParams& step)
      : QueueEndpoint(on_queues, step), adapter_(on_queues.adapter()) {}

  uint32_t post(uint64_t first, uint32_t /*count*/) override {
    chain_.sequence = first;
    adapter_.post(message, chain_);
    return 1;
  }

  Reaped reap(std::span<Completion> batch) override {
    if (adapter_.poll(completions_) == 0) return {0, progress(false)};
    batch[0] = {chain_.sequence, 1};
    return {1, Progress::kMoved};
  }

 private:
  Adapter& adapter_;
  Chain chain_{{WrId::Purpose::kOperation}, 0, 1};
  std::array<WorkCompletion, kPollBatch> completions_{};
};

// The usual case: one QP, on which an operation's sequence number is its own number, and nothing to verify.
class SingleQpInitiator final : public QueueEndpoint<Initiator> {
 public:
  SingleQpInitiator(Queues& on_queues, const StepParams& step)
      : QueueEndpoint(on_queues, step), signal_every_(step.signal_every), window_(layout) {}

  uint32_t post(uint64_t first, uint32_t count) override {
    count = std::min(count, window_.room_from(first));
    if (count > 0) queues.post(message, {{WrId::Purpose::kOperation, 0, 0, first}, first, count, signal_every_});
    return count;
  }

  Reaped reap(std::span<Completion> batch) override {
    uint32_t completions = 0;
    const uint32_t polled = queues.poll<false>(
        [&](const WrId& wr_id) {
          const uint64_t first = window_.first_sequence(wr_id);
          window_.retire(first, wr_id.count);
          append(batch.data(), completions, first, wr_id.count);
        },
        [](const Arrival&) {});
    return {completions, progress(polled > 0)};
  }

 private:
  const uint32_t signal_every_;
  Window window_;
};

// Any number of QPs, each with a window of its own.
class OneWayInitiator final : public QueueEndpoint<Initiator> {
 public:
  OneWayInitiator(Queues& on_queues, const StepParams& step)
      : QueueEndpoint(on_queues, step),
        signal_every_(layout.verify ? 1 : step.signal_every),
        purpose_(layout.verify && layout.verb == Verb::kWrite ? WrId::Purpose::kWritten : WrId::Purpose::kOperation),
        qps_(layout.qp_count, {Window(layout)}),
        dispatcher_(layout) {}

  uint32_t post(uint64_t first, uint32_t count) override {
    return dispatcher_.deal(
        first, count, layout.verify ? 1 : std::max(signal_every_, count / layout.qp_count),
        [this](uint32_t qp) { return qps_[qp].window.room_from(qps_[qp].next_sequence); },
        [this](uint32_t qp, uint32_t run) {
          const uint64_t sequence = std::exchange(qps_[qp].next_sequence, qps_[qp].next_sequence + run);
          if (layout.verify) prepare_for_verifying(qp, sequence);
          queues.post(message, {{purpose_, qp, 0, sequence}, sequence, run, signal_every_});
          return sequence;
        });
  }

  Reaped reap(std::span<Completion> batch) override {
    uint32_t completions = 0;
    const uint32_t polled = queues.poll<false>(
        [&](const WrId& wr_id) {
          Window& window = qps_[wr_id.qp].window;
          const uint64_t sequence = window.first_sequence(wr_id);
          if (layout.verify && !is_verified(wr_id.purpose, wr_id.qp, sequence)) return;
          window.retire(sequence, wr_id.count);
          dispatcher_.mark_ready(wr_id.qp);
          append(batch.data(), completions, dispatcher_.operation(wr_id.qp, sequence), wr_id.count);
        },
        [](const Arrival&) {});
    return {completions, progress(polled > 0)};
  }

 private:
  struct Qp {
    Window window;
    uint64_t next_sequence = 0;
  };

  void prepare_for_verifying(uint32_t qp, uint64_t sequence) {
    const uint32_t offset = message.slot_offset(sequence);
    fill_message(qp, offset, message_number(qp, sequence));
    messages.write(qp, layout.area_bytes + offset,
                   [](std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{0xff}); });
  }

  // A write is first read back, and a send is checked by its receiver.
  [[gnu::noinline]] bool is_verified(WrId::Purpose purpose, uint32_t qp, uint64_t sequence) {
    const uint32_t offset = message.slot_offset(sequence);
    if (purpose == WrId::Purpose::kWritten) {
      Message read_back = message;
      read_back.verb = Verb::kRead;
      read_back.local_area = layout.area_bytes;
      queues.post(read_back, {{WrId::Purpose::kOperation, qp, 0, sequence}, sequence, 1});
      return false;
    }
    if (layout.verb == Verb::kSend) return true;
    const std::span<const std::byte> landed = messages.read(qp, layout.area_bytes + offset);
    std::optional<Mismatch> mismatch;
    if (layout.verb == Verb::kWrite) {
      mismatch = find_mismatch(Content::kPattern, message_number(qp, sequence) * size, landed);
    } else if (layout.verb == Verb::kRead) {
      mismatch = find_mismatch(Content::kPattern, offset, landed);
    } else {
      mismatch = find_mismatch(Content::kCounter, message.lap(sequence) * kAtomicSize, landed);
    }
    if (mismatch)
      fail(verify_error(message_number(qp, sequence), mismatch->offset, mismatch->found, mismatch->expected));
    return true;
  }

  const uint32_t signal_every_;
  const WrId::Purpose purpose_;
  std::vector<Qp> qps_;
  Dispatcher dispatcher_;
};

}  // namespace

std::unique_ptr<Initiator> make_one_way_initiator(Queues& queues, const StepParams& step) {
  if (queues.layout().qp_count > 1 || queues.layout().verify) return std::make_unique<OneWayInitiator>(queues, step);
  if (queues.layout().depth == 1) return std::make_unique<SequentialInitiator>(queues, step);
  return std::make_unique<SingleQpInitiator>(queues, step);
}

}  // namespace rackgauge::rdma
