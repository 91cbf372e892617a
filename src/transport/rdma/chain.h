#pragma once

#include <bit>

#include "transport/rdma/shape.h"

namespace rackgauge::rdma {

// What a request's id says when it comes back.
struct Ticket {
  enum class Kind : uint8_t {
    kOperation,  // Completes `count` operations.
    kWritten,    // A write that --verify has yet to read back.
    kCarrier,    // Only makes room in the send queue.
    kReceive,    // `count` is its buffer.
  };
  static constexpr uint64_t kFirstMask = (1 << 24) - 1;

  Kind kind;
  uint32_t lane;
  uint32_t count;      // Requests since the last that was signalled.
  uint64_t first = 0;  // Only the low bits of the first request's turn on its lane survive.

  uint64_t id() const { return first << 40 | uint64_t{count} << 20 | lane << 4 | static_cast<uint8_t>(kind); }
  static Ticket of(uint64_t id) {
    return {static_cast<Kind>(id & 0xf), static_cast<uint32_t>(id >> 4) & 0xffff,
            static_cast<uint32_t>(id >> 20) & 0xfffff, id >> 40};
  }
};

// What the requests of a chain have in common.
struct Message {
  Verb verb = Verb::kSend;
  uint32_t length = 0;
  uint32_t local_area = 0;  // From the start of the lane.
  // A lane's messages go round slots, at the same offsets in the local area and the remote one.
  uint32_t stride = 0;
  uint32_t slot_bits = 0;

  uint32_t offset_of(uint64_t turn) const { return (turn & ((1U << slot_bits) - 1)) * stride; }
  // Each slot is its own atomic word, which counts the laps.
  uint64_t lap_of(uint64_t turn) const { return turn >> slot_bits; }
};

// Requests for one lane. An adapter writes them straight into its library's structures, one next() at a time.
struct Chain {
  struct Request {
    uint64_t id;
    uint64_t turn;
    bool signalled;
  };

  Request next() {
    if (left_in_run == 0) {
      ticket.first += ticket.count;
      left_in_run = ticket.count = std::min(left, signal_every);
    }
    --left;
    return {ticket.id(), turn++, --left_in_run == 0};
  }

  Ticket ticket;  // With a count of 0.
  uint64_t turn;
  uint32_t left;
  // The last request is always signalled, so that nothing ever needs flushing.
  uint32_t signal_every = UINT32_MAX;
  uint32_t left_in_run = 0;
};

}  // namespace rackgauge::rdma
