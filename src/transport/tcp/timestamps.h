// The kernel's software timestamps (SO_TIMESTAMPING) of some of a TCP connection's operations.
//
// Both ends choose the same operations, from their numbers alone. For each, an end notes when it began to write its
// message, when the last byte reached the driver, when the other end's last byte came from the driver, and when it had
// read that. It keeps only differences of these, so the two hosts' clocks need not agree.
//
// Stamped operations are more than the depth apart, so each end has at most one open at a time.
#pragma once

#include "base/even_sample.h"
#include "transport/stream/framing.h"

namespace rackgauge::tcp {

// Makes the socket stamp what it receives, and lets a send ask for a stamp. Returns whether the kernel can.
bool enable_timestamps(int socket);

class Timestamper {
 public:
  Timestamper(int socket, Role role, const LinkSpec& spec, const StepParams& step);

  // As recv() and send(), but no call goes past the end of a stamped message.
  ssize_t read(std::span<std::byte> bytes);
  ssize_t write(std::span<const std::byte> bytes);

  // Empties the socket's error queue, where the stamps of sends arrive. Until then the socket polls as ready.
  void collect();
  // In the order of their numbers.
  std::vector<OpStamps> take();

 private:
  // Of the open operation, on CLOCK_REALTIME as the kernel's stamps are. 0 is not yet.
  struct Moments {
    Nanos written = 0;
    Nanos sent = 0;
    Nanos arrived = 0;
    Nanos read = 0;
    Nanos written_monotonic = 0;
    uint32_t writes = 0;
  };

  ssize_t read_stamped(std::span<std::byte> bytes);
  ssize_t write_stamped(std::span<const std::byte> bytes);
  void set_reporting(bool reports);
  void finish_operation();
  uint64_t open_op() const { return sample_.group() * spacing_; }

  const int socket_;
  const Role role_;
  const uint64_t in_bytes_;  // Of a message.
  const uint64_t out_bytes_;
  const uint64_t depth_;
  const uint64_t spacing_;

  uint64_t read_ = 0;  // Positions in the two streams.
  uint64_t written_ = 0;

  EvenSample sample_;    // Of every `spacing_`-th operation.
  uint64_t in_end_ = 0;  // Where the open operation's two messages end.
  uint64_t out_end_ = 0;
  Moments moments_;
  std::optional<uint32_t> last_key_;  // The kernel's, of the latest byte that has been stamped.
  bool expects_stamp_ = false;
  bool reports_ = false;
  std::vector<std::optional<OpStamps>> kept_;
};

}  // namespace rackgauge::tcp
