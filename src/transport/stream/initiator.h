#pragma once

#include "transport/stream/buffers.h"

namespace rackgauge::stream {

// More than any link holds, and little enough that a deep queue of huge messages drains promptly.
inline constexpr uint64_t kMaxBytesInFlight = 256 * kMiB;

template <Pipe PipeType>
class StreamInitiator final : public Initiator {
 public:
  StreamInitiator(PipeType pipe, const Buffers& buffers, const LinkSpec& spec, uint64_t size)
      : pipe_(std::move(pipe)),
        framing_(framing_of(spec.op, size)),
        requests_(*buffers.outgoing, framing_.request, spec.verify),
        replies_(*buffers.incoming, framing_.reply, spec.verify),
        max_in_flight_(kMaxBytesInFlight / size),
        completes_on_delivery_(spec.op == Op::kSend) {}

  // Takes no more than it can soon write, so that waiting for the pipe counts as lag and not as service.
  uint32_t post(uint64_t /*first*/, uint32_t count) override {
    if (unsent() >= kBatchBytes) return 0;
    const uint64_t size = framing_.request.bytes_per_op;
    if (count * size > kBatchBytes - unsent()) count = (kBatchBytes - unsent() + size - 1) / size;
    count = std::min<uint64_t>(count, max_in_flight_ - (posted_ - completed_));
    posted_ += count;
    push();
    return count;
  }

  Reaped reap(std::span<Completion> batch) override {
    const bool pushed = push();
    const uint64_t completed_before = completed_;
    const bool pulled = pull();
    if (fault()) return {0, Progress::kFailed};
    if (completed_ > posted_) return {0, fail(Error("the peer answered an operation that was never sent"))};
    if (completed_ == completed_before) return {0, pushed || pulled ? Progress::kMoved : Progress::kIdle};
    batch[0] = {.first = completed_before, .count = static_cast<uint32_t>(completed_ - completed_before)};
    return {1, Progress::kMoved};
  }

  void wait(Nanos limit) override { pipe_.wait(true, unsent() > 0, limit); }
  bool polls_by_system_call() const override { return IsSocket<PipeType>; }
  std::vector<OpStamps> take_stamps() override { return take_stamps_of(pipe_); }

 private:
  uint64_t unsent() const { return posted_ * framing_.request.bytes_per_op - requests_.position(); }

  bool push() {
    if (unsent() == 0) return false;
    const ssize_t written = pipe_.write(requests_.peek(requests_.position() + unsent()));
    if (written < 0) fail(pipe_.failure());
    if (written <= 0) return false;
    requests_.advance(written);
    return true;
  }

  bool pull() {
    if constexpr (TracksDelivery<PipeType>) {
      if (completes_on_delivery_) {
        const uint64_t delivered = pipe_.delivered();
        if (delivered == delivered_) return false;
        delivered_ = delivered;
        completed_ = delivered / framing_.request.bytes_per_op;
        return true;
      }
    }
    const ssize_t received = pipe_.read(replies_.space());
    if (received < 0) fail(pipe_.failure());
    if (received <= 0) return false;
    if (const auto corruption = replies_.accept(received)) fail(*corruption);
    completed_ = replies_.whole_ops();
    return true;
  }

  PipeType pipe_;
  Framing framing_;
  Source requests_;
  Sink replies_;
  uint64_t max_in_flight_;
  bool completes_on_delivery_;
  uint64_t posted_ = 0;
  uint64_t completed_ = 0;
  uint64_t delivered_ = 0;
};

}  // namespace rackgauge::stream
