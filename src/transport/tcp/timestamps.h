// The kernel's software timestamps (SO_TIMESTAMPING) of some of a TCP connection's operations.
//
// Both ends choose the same operations, from their numbers alone. For each, an end notes when it began to write its
// message, when the last byte reached the driver, when the other end's last byte came from the driver, and when it had
// read that. It keeps only differences of these, so the two hosts' clocks need not agree.
#pragma once

#include "base/even_sample.h"
#include "transport/stream/framing.h"

namespace rackgauge::tcp {

class Timestamper {
 public:
  // Null if the step or the options ask for no timestamps, or the kernel has none.
  static std::unique_ptr<Timestamper> make(int socket, Role role, const LinkSpec& spec, const StepParams& step);
  // `first_key` is the kernel's number for the first byte that the step writes.
  Timestamper(int socket, Role role, const LinkSpec& spec, const StepParams& step, uint32_t first_key);

  // As recv() and send(), but no call goes past the end of a stamped message.
  ssize_t read(std::span<std::byte> bytes);
  ssize_t write(std::span<const std::byte> bytes);

  // Empties the socket's error queue, where the stamps of sends arrive. Until then the socket polls as ready.
  void collect();
  // In the order of their numbers.
  std::vector<OpStamps> take();

 private:
  // Of one operation, on CLOCK_REALTIME as the kernel's stamps are. 0 is not yet.
  struct Moments {
    uint64_t op = UINT64_MAX;
    Nanos written = 0;
    Nanos sent = 0;
    Nanos arrived = 0;
    Nanos read = 0;
    Nanos written_monotonic = 0;
  };

  // The next stamped message of one direction for which something has yet to happen.
  struct Cursor {
    uint64_t op() const { return sample.group() * spacing; }
    uint64_t end() const { return (op() + 1) * message_bytes; }

    EvenSample sample;  // Of every `spacing`-th operation.
    uint64_t spacing;
    uint64_t message_bytes;
  };

  Moments& moments_at(const Cursor& cursor);
  ssize_t read_stamped(std::span<std::byte> bytes);
  ssize_t write_stamped(std::span<const std::byte> bytes);
  void set_reporting(bool reports);

  const int socket_;
  const Role role_;
  const uint64_t depth_;
  const uint32_t first_key_;

  uint64_t read_ = 0;  // Positions in the two streams.
  uint64_t written_ = 0;
  Cursor to_read_;
  Cursor to_write_;
  Cursor to_leave_;  // It never passes to_write_.

  uint32_t uncollected_ = 0;  // Writes that have asked for a stamp since the last collect().
  bool reports_ = false;
  std::vector<Moments> kept_;
};

}  // namespace rackgauge::tcp
