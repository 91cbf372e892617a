#pragma once

#include <bit>

#include "transport/rdma/queue_layout.h"

namespace rackgauge::rdma {

// What is packed into a work request's 64-bit id (wr_id), which its completion gives back.
struct WrId {
  enum class Purpose : uint8_t {
    kOperation,  // Completes `count` operations.
    kWritten,    // A write that --verify has yet to read back.
    kUntracked,  // Its completion only frees room in the send queue; an answer completes the operation.
    kReceive,    // `count` is the index of its buffer.
  };
  static constexpr uint64_t kFirstMask = (1 << 24) - 1;

  Purpose purpose;
  uint32_t qp;
  uint32_t count;      // Requests since the last that was signalled.
  uint64_t first = 0;  // The sequence number of the first of them. Only its low 24 bits fit.

  uint64_t pack() const { return first << 40 | uint64_t{count} << 20 | qp << 4 | static_cast<uint8_t>(purpose); }
  static WrId unpack(uint64_t id) {
    return {static_cast<Purpose>(id & 0xf), static_cast<uint32_t>(id >> 4) & 0xffff,
            static_cast<uint32_t>(id >> 20) & 0xfffff, id >> 40};
  }
};

// What the requests of a chain have in common.
struct Message {
  Verb verb = Verb::kSend;
  uint32_t length = 0;
  uint32_t local_area = 0;  // From the start of the QP's memory.
  // A QP's messages cycle through slots, at the same offsets in the local area and the remote one.
  uint32_t stride = 0;
  uint32_t slot_bits = 0;

  uint32_t slot_offset(uint64_t sequence) const { return (sequence & ((1U << slot_bits) - 1)) * stride; }
  // How often the slots have been cycled through. Each slot is its own atomic word, and holds this count.
  uint64_t lap(uint64_t sequence) const { return sequence >> slot_bits; }
};

// A chain of work requests for one QP. An adapter writes them straight into its library's structures, one next() at a
// time.
struct Chain {
  struct Request {
    uint64_t id;
    uint64_t sequence;
    bool signalled;
  };

  Request next() {
    if (left_in_run == 0) {
      wr_id.first += wr_id.count;
      left_in_run = wr_id.count = std::min(left, signal_every);
    }
    --left;
    return {wr_id.pack(), sequence++, --left_in_run == 0};
  }

  WrId wr_id;  // With a count of 0.
  uint64_t sequence;
  uint32_t left;
  // The last request is always signalled, so that nothing ever needs flushing.
  uint32_t signal_every = UINT32_MAX;
  uint32_t left_in_run = 0;
};

}  // namespace rackgauge::rdma
