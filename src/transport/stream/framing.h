// The six operations over a pair of byte streams. Both ends know the sizes, so there are no headers:
// each request has a fixed length, and so has each reply.
#pragma once

#include <sys/types.h>

#include <concepts>

#include "transport/content.h"
#include "transport/transport.h"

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

// One end of a two-way byte stream. read() and write() never block: they return the bytes moved, which
// may be 0, or -1 if the stream is broken and failure() says why. wait() sleeps until there is
// something to read, or room to write, whichever is asked for.
template <typename T>
concept Pipe = requires(T pipe, std::span<std::byte> bytes, bool reading, bool writing, Nanos limit) {
  { pipe.read(bytes) } -> std::same_as<ssize_t>;
  { pipe.write(bytes) } -> std::same_as<ssize_t>;
  { pipe.failure() } -> std::same_as<Error>;
  pipe.wait(reading, writing, limit);
};

template <typename PipeType>
concept IsSocket = PipeType::kIsSocket;

// For Endpoint::take_stamps(). Only some pipes have timestamps.
template <Pipe PipeType>
std::vector<OpStamps> take_stamps_of(PipeType& pipe) {
  if constexpr (requires { pipe.take_stamps(); }) return pipe.take_stamps();
  return {};
}

// A pipe whose writer sees how many bytes the reader has taken. That is a send's acknowledgement, so no
// reply is needed.
template <typename T>
concept TracksDelivery = requires(T pipe) {
  { pipe.delivered() } -> std::same_as<uint64_t>;
};

}  // namespace rackgauge::stream
