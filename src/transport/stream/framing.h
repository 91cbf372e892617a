// The six operations over a pair of byte streams. Both ends know the sizes, so there are no headers:
// each request has a fixed length, and so has each reply.
#pragma once

#include <cstdint>

#include "transport/content.h"
#include "transport/op.h"

namespace rackgauge::stream {

// One direction of a connection.
struct Direction {
  uint64_t bytes_per_op;
  Content content;
};

struct Framing {
  Direction request;
  Direction reply;
};

constexpr Framing framing_of(Op op, uint64_t size) {
  const Direction payload{size, Content::kPattern};
  const Direction one_byte{1, Content::kPattern};
  const Direction old_value{kAtomicSize, Content::kCounter};
  switch (op) {
    case Op::kEcho:
      break;
    case Op::kSend:
    case Op::kWrite:
      return {payload, one_byte};
    case Op::kRead:
      return {one_byte, payload};
    case Op::kCompareAndSwap:
      return {{2 * kAtomicSize, Content::kCasOperands}, old_value};
    case Op::kFetchAndAdd:
      return {{kAtomicSize, Content::kOnes}, old_value};
  }
  return {payload, payload};
}

// Whether the reply is made from the request's bytes, in the buffer that received them.
constexpr bool reply_reuses_request(Op op) { return op == Op::kEcho || is_atomic(op); }

}  // namespace rackgauge::stream
