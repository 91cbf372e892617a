// How a connection is laid out on queues and in memory. It follows from the request alone, and is the same
// for verbs and URMA. A lane is a queue pair or a jetty.
#pragma once

#include "transport/transport.h"

namespace rackgauge::rdma {

enum class Verb : uint8_t { kSend, kWrite, kRead, kCompareAndSwap, kFetchAndAdd };

// How the initiator learns that an operation is complete.
enum class Answer {
  kCompletion,       // From its own adapter.
  kAcknowledgement,  // The peer's worker sends one byte for each operation, many to a message.
  kEcho,             // A message comes back.
  kEchoInMemory,     // A write comes back, and shows in its last byte.
};

inline constexpr uint32_t kLongestAcknowledgement = 256;  // The smallest MTU.
inline constexpr uint32_t kPollBatch = 16;                // The most that URMA documents.

struct Shape {
  // Throws a usage error, naming the flag, for what cannot work. `receive_prefix` bytes precede each message.
  Shape(const LinkSpec& spec, Role role, uint32_t receive_prefix = 0);

  uint32_t receivers() const { return receive_depth == 0 ? 0 : lanes / lanes_per_receiver; }
  // Each lane has an area that it sends from, one that it receives into and the peer may reach, and its
  // receive buffers.
  uint64_t lane_bytes() const { return 2 * area_bytes + receive_bytes; }
  // Messages of this size that an area holds; a power of two.
  uint32_t slots_for(uint64_t size) const;
  static uint64_t stride_of(uint64_t size) { return (size + 63) / 64 * 64; }

  bool verify;
  bool reliable;
  bool immediate;
  Verb verb;
  Answer answer;
  bool exposed;  // The peer reads or writes our memory.

  uint32_t lanes;
  uint32_t lane_window;  // Operations in flight on a lane.
  uint32_t send_depth;
  uint32_t post_list;
  uint32_t pieces;

  uint32_t lanes_per_receiver;
  uint32_t receive_depth;  // 0 if this end receives nothing.
  uint32_t receive_list;   // 0 posts all that are free.
  uint32_t receive_prefix;
  uint32_t receive_length;
  uint32_t receive_slots;
  uint32_t completion_depth;

  uint64_t area_bytes;
  uint64_t receive_bytes;
};

CompletionSource completion_source_of(const LinkSpec& spec);

}  // namespace rackgauge::rdma
