// The answering end of a stream. A request is answered only once all of it has arrived.
#pragma once

#include "transport/stream/buffers.h"

namespace rackgauge::stream {

// send, write and read: requests go into one buffer, and replies come out of another.
template <Pipe PipeType>
class TwoBufferResponder final : public Responder {
 public:
  TwoBufferResponder(PipeType pipe, const Buffers& buffers, const LinkSpec& spec, const Framing& framing)
      : pipe_(std::move(pipe)),
        requests_(*buffers.incoming, framing.request, spec.verify),
        replies_(*buffers.outgoing, framing.reply, spec.verify),
        reply_size_(TracksDelivery<PipeType> && spec.op == Op::kSend ? 0 : framing.reply.bytes_per_op) {}

  Progress serve() override {
    const ssize_t received = pipe_.read(requests_.space());
    if (received < 0) return fail(pipe_.failure());
    if (received > 0) {
      if (const auto corruption = requests_.accept(received)) return fail(*corruption);
    }
    const ssize_t written = owes_replies() ? pipe_.write(replies_.peek(served() * reply_size_)) : 0;
    if (written < 0) return fail(pipe_.failure());
    replies_.advance(written);
    return received + written > 0 ? Progress::kMoved : Progress::kIdle;
  }

  uint64_t served() const override { return requests_.whole_ops(); }
  void wait(Nanos limit) override { pipe_.wait(true, owes_replies(), limit); }
  bool polls_by_system_call() const override { return IsSocket<PipeType>; }
  std::vector<OpStamps> take_stamps() override { return take_stamps_of(pipe_); }

 private:
  bool owes_replies() const { return replies_.position() < served() * reply_size_; }

  PipeType pipe_;
  Sink requests_;
  Source replies_;
  uint64_t reply_size_;
};

// echo and the atomics: each request becomes its reply where it lies. The buffer fills from the front,
// and starts again whenever everything in it has been answered.
template <Pipe PipeType>
class InPlaceResponder final : public Responder {
 public:
  InPlaceResponder(PipeType pipe, const Buffers& buffers, const LinkSpec& spec, const Framing& framing)
      : pipe_(std::move(pipe)),
        buffer_(whole_messages(*buffers.incoming, framing.request.bytes_per_op)),
        framing_(framing),
        op_(spec.op),
        verify_(spec.verify) {}

  Progress serve() override {
    const ssize_t received = has_room() ? pipe_.read(buffer_.subspan(filled_)) : 0;
    if (received < 0) return fail(pipe_.failure());
    if (received > 0 && !take_requests(received)) return Progress::kFailed;
    const ssize_t written = owed() > 0 ? pipe_.write(buffer_.subspan(sent_, owed())) : 0;
    if (written < 0) return fail(pipe_.failure());
    if (received + written == 0) return Progress::kIdle;
    sent_ += written;
    if (owed() == 0 && filled_ == whole_ * framing_.request.bytes_per_op) {
      retired_ += whole_;
      filled_ = whole_ = sent_ = 0;
    }
    return Progress::kMoved;
  }

  uint64_t served() const override { return retired_ + whole_; }
  void wait(Nanos limit) override { pipe_.wait(has_room(), owed() > 0, limit); }
  bool polls_by_system_call() const override { return IsSocket<PipeType>; }
  std::vector<OpStamps> take_stamps() override { return take_stamps_of(pipe_); }

 private:
  bool has_room() const { return filled_ < buffer_.size(); }
  uint64_t owed() const { return whole_ * framing_.reply.bytes_per_op - sent_; }

  bool take_requests(size_t bytes) {
    const uint64_t size = framing_.request.bytes_per_op;
    if (verify_) {
      const auto fresh = buffer_.subspan(filled_, bytes);
      if (const auto corruption = check_content(framing_.request.content, retired_ * size + filled_, fresh, size)) {
        fail(*corruption);
        return false;
      }
    }
    filled_ += bytes;
    const uint64_t whole = filled_ / size;
    if (is_atomic(op_)) {
      for (uint64_t index = whole_; index < whole; ++index) apply_atomic(index);
    }
    whole_ = whole;
    return true;
  }

  // A reply is no longer than its request, so it never overwrites one that is still to be read.
  void apply_atomic(uint64_t index) {
    const std::byte* request = &buffer_[index * framing_.request.bytes_per_op];
    const uint64_t old_value = word_;
    uint64_t operand = 0;
    std::memcpy(&operand, request, kAtomicSize);
    if (op_ == Op::kFetchAndAdd) {
      word_ += operand;
    } else if (word_ == operand) {
      std::memcpy(&word_, request + kAtomicSize, kAtomicSize);
    }
    std::memcpy(&buffer_[index * kAtomicSize], &old_value, kAtomicSize);
  }

  PipeType pipe_;
  std::span<std::byte> buffer_;
  Framing framing_;
  Op op_;
  bool verify_;
  uint64_t filled_ = 0;   // Request bytes in the buffer.
  uint64_t whole_ = 0;    // Whole requests among them.
  uint64_t sent_ = 0;     // Reply bytes sent from the buffer.
  uint64_t retired_ = 0;  // Requests before the buffer's first.
  uint64_t word_ = 0;     // What the atomics act on.
};

template <Pipe PipeType>
std::unique_ptr<Responder> make_responder(PipeType pipe, const Buffers& buffers, const LinkSpec& spec, uint64_t size) {
  const Framing framing = framing_of(spec.op, size);
  if (reply_reuses_request(spec.op)) {
    return std::make_unique<InPlaceResponder<PipeType>>(std::move(pipe), buffers, spec, framing);
  }
  return std::make_unique<TwoBufferResponder<PipeType>>(std::move(pipe), buffers, spec, framing);
}

}  // namespace rackgauge::stream
