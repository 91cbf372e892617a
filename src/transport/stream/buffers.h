// The memory that a stream is sent from and received into.
#pragma once

#include "transport/stream/framing.h"

namespace rackgauge::stream {

// A buffer holds at least this much, so that many small messages move in one call.
inline constexpr uint64_t kBatchBytes = 256 * kKiB;

// A connection's two buffers, large enough for any of its steps.
struct Buffers {
  Buffers(const LinkSpec& spec, Role role) {
    const auto [request, reply] = framing_of(spec.op, spec.max_size);
    const bool initiates = role == Role::kInitiator;
    const bool replies_in_place = !initiates && reply_reuses_request(spec.op);
    // Rounding kBatchBytes up to whole messages adds less than one message.
    outgoing = spec.allocate({replies_in_place ? 1 : kBatchBytes + (initiates ? request : reply).bytes_per_op});
    incoming = spec.allocate({kBatchBytes + (initiates ? reply : request).bytes_per_op});
    // Not zeros, which a link that compresses would carry too fast.
    fill_content(Content::kPattern, 0, outgoing->bytes());
  }

  std::unique_ptr<memory::Buffer> outgoing;
  std::unique_ptr<memory::Buffer> incoming;
};

// The part of `buffer` that a step uses: whole messages, and the same whatever the other steps' sizes.
inline std::span<std::byte> whole_messages(const memory::Buffer& buffer, uint64_t size) {
  return buffer.bytes().first((kBatchBytes + size - 1) / size * size);
}

// Hands out the bytes to send. Where their value matters they are made afresh; else the same messages
// are sent again and again, as other benchmarks do.
class Source {
 public:
  Source(const memory::Buffer& buffer, Direction direction, bool verify)
      : buffer_(whole_messages(buffer, direction.bytes_per_op)),
        content_(direction.content),
        exact_(verify || content_ != Content::kPattern),
        period_(exact_ ? buffer_.size() : direction.bytes_per_op) {}

  uint64_t position() const { return position_; }

  // The next bytes, up to stream position `end` at most.
  std::span<const std::byte> peek(uint64_t end) {
    auto bytes = buffer_.subspan(position_ % period_);
    bytes = bytes.first(std::min<uint64_t>(bytes.size(), end - position_));
    if (exact_) {
      bytes = bytes.first(std::min<uint64_t>(bytes.size(), kBatchBytes));
      fill_content(content_, filled_, bytes.subspan(filled_ - position_));
      filled_ = position_ + bytes.size();
    }
    return bytes;
  }

  void advance(size_t bytes) { position_ += bytes; }

 private:
  std::span<std::byte> buffer_;
  Content content_;
  bool exact_;
  uint64_t period_;  // Stream position p lies at offset p % period_.
  uint64_t position_ = 0;
  uint64_t filled_ = 0;
};

// Takes the bytes that arrive, each at its place in its message.
class Sink {
 public:
  Sink(const memory::Buffer& buffer, Direction direction, bool verify)
      : buffer_(whole_messages(buffer, direction.bytes_per_op)), direction_(direction), verify_(verify) {}

  uint64_t whole_ops() const { return whole_ops_; }
  std::span<std::byte> space() const { return buffer_.subspan(partial_); }

  // The start of space() has been filled. Gives an error if --verify finds it corrupt.
  std::optional<Error> accept(size_t bytes) {
    const std::span<const std::byte> fresh = space().first(bytes);
    const uint64_t position = whole_ops_ * direction_.bytes_per_op + partial_;
    partial_ += bytes;
    whole_ops_ += partial_ / direction_.bytes_per_op;
    partial_ %= direction_.bytes_per_op;
    return verify_ ? check_content(direction_.content, position, fresh, direction_.bytes_per_op) : std::nullopt;
  }

 private:
  std::span<std::byte> buffer_;
  Direction direction_;
  bool verify_;
  uint64_t whole_ops_ = 0;
  uint64_t partial_ = 0;  // Bytes of the next operation.
};

}  // namespace rackgauge::stream
