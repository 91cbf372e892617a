// A byte stream in shared memory: a packed ring each way, with one writer and one reader.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "transport/shm/bulk_copier.h"
#include "transport/shm/doorbell.h"

namespace rackgauge::shm {

// Byte counts since the step began. Each has one writer, whose release store publishes the bytes copied
// in (head) or frees the bytes copied out (tail).
struct RingCounters {
  alignas(kNoFalseSharing) std::atomic<uint64_t> head;
  alignas(kNoFalseSharing) std::atomic<uint64_t> tail;
};

struct Ring {
  RingCounters* counters;
  std::span<std::byte> bytes;  // A power of two long.
  uint64_t piece_size;         // Bytes are published and freed in pieces, so that both ends copy at once.
  bool bulk;  // More can be in flight than the ring holds, so its throughput matters and its delay does not.

  // The next piece to copy. Whatever the other process stores in the counters, it lies inside the ring.
  std::span<std::byte> piece(uint64_t position, uint64_t at_most) const {
    const uint64_t offset = position & (bytes.size() - 1);
    return bytes.subspan(offset, std::min({at_most, bytes.size() - offset, piece_size}));
  }
};

class RingPipe {
 public:
  RingPipe(Ring out, Ring in, Doorbells doorbells) : out_(out), in_(in), doorbells_(doorbells) {}

  ssize_t write(std::span<const std::byte> bytes) {
    // The reader's counter is on a line that it keeps writing, so look only when room runs short.
    if (room() < bytes.size()) delivered();
    const uint64_t total = std::min<uint64_t>(bytes.size(), room());
    for (uint64_t done = 0; done < total;) {
      const std::span<std::byte> piece = out_.piece(written_, total - done);
      if (out_.bulk && piece.size() >= kSmallestBulkPiece) {
        copier_.copy(piece, &bytes[done]);
      } else {
        std::memcpy(piece.data(), &bytes[done], piece.size());
      }
      done += piece.size();
      written_ += piece.size();
      out_.counters->head.store(written_, std::memory_order_release);
      doorbells_.ring();
    }
    return static_cast<ssize_t>(total);
  }

  // One piece at a time, so that it can be answered while the next is on its way.
  ssize_t read(std::span<std::byte> bytes) {
    if (unread() == 0) return 0;
    const std::span<std::byte> piece = in_.piece(read_, std::min<uint64_t>(bytes.size(), published_ - read_));
    std::memcpy(bytes.data(), piece.data(), piece.size());
    read_ += piece.size();
    in_.counters->tail.store(read_, std::memory_order_release);
    doorbells_.ring();
    return std::ssize(piece);
  }

  uint64_t delivered() {
    delivered_ = out_.counters->tail.load(std::memory_order_acquire);
    return delivered_;
  }

  // Any delivery ends the wait, since it both makes room and completes sends.
  void wait(bool reading, bool /*writing*/, Nanos limit) {
    const uint64_t known = delivered_;
    doorbells_.sleep_unless([&] { return (reading && unread() > 0) || delivered() != known; }, limit);
  }

  // Memory does not break; a peer that dies is noticed on the control connection.
  static Error failure() { return Error("the shared ring failed"); }

 private:
  static constexpr size_t kSmallestBulkPiece = 16 * kKiB;

  uint64_t room() const { return out_.bytes.size() - (written_ - delivered_); }

  uint64_t unread() {
    if (published_ == read_) {
      // The bytes then cross from the writer's cache together with the head, not after it.
      __builtin_prefetch(in_.piece(read_, 1).data());
      published_ = in_.counters->head.load(std::memory_order_acquire);
    }
    return published_ - read_;
  }

  Ring out_;
  Ring in_;
  Doorbells doorbells_;
  BulkCopier copier_;
  uint64_t written_ = 0;
  uint64_t delivered_ = 0;
  uint64_t published_ = 0;
  uint64_t read_ = 0;
};

}  // namespace rackgauge::shm
