#pragma once

#include <sys/types.h>

#include <concepts>
#include <cstddef>
#include <span>

#include "base/error.h"
#include "base/time.h"

namespace rackgauge::stream {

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

// A pipe whose writer sees how many bytes the reader has taken. That is a send's acknowledgement, so no
// reply is needed.
template <typename T>
concept TracksDelivery = requires(T pipe) {
  { pipe.delivered() } -> std::same_as<uint64_t>;
};

}  // namespace rackgauge::stream
