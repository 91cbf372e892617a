// How a connection is laid out on queues and in memory. The layout follows from the LinkSpec alone, and is the same for
// verbs and URMA. In this directory "QP" stands for a verbs queue pair or a URMA jetty.
#pragma once

#include "transport/transport.h"

namespace rackgauge::rdma {

enum class Verb : uint8_t { kSend, kWrite, kRead, kCompareAndSwap, kFetchAndAdd };

// How the initiator learns that an operation is complete.
enum class Answer {
  kCompletion,       // Its own adapter gives a work completion.
  kAcknowledgement,  // The peer's worker sends one byte for each operation, many to a message.
  kEcho,             // A message comes back.
  kEchoInMemory,     // A write comes back, and the initiator polls the last byte of its buffer.
};

inline constexpr uint32_t kLongestAcknowledgement = 256;  // The smallest MTU.
inline constexpr uint32_t kPollBatch = 16;                // The most that URMA documents.

// How much of a message's immediate data every adapter carries. A bonding device keeps the rest for itself.
inline constexpr uint32_t kNumberBits = 20;
inline constexpr uint32_t kNumberMask = (1U << kNumberBits) - 1;

struct QueueLayout {
  // Throws a usage error, naming the flag, for what cannot work. `receive_prefix` bytes precede each message.
  QueueLayout(const LinkSpec& spec, Role role, uint32_t receive_prefix = 0);

  uint32_t receivers() const { return receive_depth == 0 ? 0 : qp_count / qps_per_receiver; }
  // Each QP's memory has three parts, in this order: the source area, which sends and writes go out from; the target
  // area, which reads and atomics land in and the peer may access; and the receive buffers.
  uint64_t qp_bytes() const { return 2 * area_bytes + receive_bytes; }
  // Whether the CPU must read and write the messages where they lie. --verify can work on copies.
  bool touches_payload() const { return answer == Answer::kEchoInMemory; }
  // How many messages of this size an area holds; a power of two.
  uint32_t slots_for(uint64_t size) const;
  static uint64_t slot_stride(uint64_t size) { return (size + 63) / 64 * 64; }

  bool verify;
  bool reliable;
  bool immediate;
  Verb verb;
  Answer answer;
  bool numbered;  // Sends carry their sequence numbers, since they may be lost or overtaken.
  Nanos loss_timeout;
  bool exposed;  // The peer reads or writes our memory.

  uint32_t depth;
  uint32_t qp_count;
  uint32_t qp_window;  // Operations in flight on a QP.
  uint32_t send_depth;
  uint32_t post_list;
  uint32_t sge_count;

  uint32_t qps_per_receiver;
  uint32_t receive_depth;  // 0 if this end receives nothing.
  uint32_t receive_list;   // Receives in one post; 0 posts all that are free.
  uint32_t receive_prefix;
  uint32_t receive_length;
  uint32_t receive_slots;
  uint32_t completion_depth;

  uint64_t area_bytes;
  uint64_t receive_bytes;
};

CompletionSource completion_source(const LinkSpec& spec);

}  // namespace rackgauge::rdma
