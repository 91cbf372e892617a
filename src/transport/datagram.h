// What the engine asks of a transport that may lose, repeat or reorder operations. Such a transport numbers its
// datagrams and reports every answer as it comes; the engine's LossDetector draws the conclusions.
#pragma once

#include <bit>

#include "transport/transport.h"

namespace rackgauge {

// --loss-timeout, which every transport with datagrams takes.
std::span<const TransportOption> loss_options();
Nanos loss_timeout_of(const TransportOptions& options);

// Fewer later operations than this are posted while one is in flight. It is a power of two.
constexpr uint64_t tracked_datagrams(uint32_t depth) { return std::bit_ceil(2 * uint64_t{depth} + 16'384); }

// Datagrams are numbered over the whole life of a connection, so that one that comes after its step is over is not
// taken for one of the next step. The numbers on the wire are the low bits.
class DatagramNumbers {
 public:
  explicit DatagramNumbers(unsigned bits) : mask_((uint64_t{1} << bits) - 1) {}

  void begin_step() { first_ += std::exchange(posted_, 0); }
  void add_posted(uint32_t count) { posted_ += count; }

  uint32_t of(uint64_t op) const { return (first_ + op) & mask_; }
  // The operations of this step that have the `count` numbers from `number` on. None unless all have been posted.
  std::optional<Completion> operations(uint32_t number, uint32_t count) const {
    const uint64_t back = (first_ + posted_ - number) & mask_;
    if (back > posted_ || back < count || count == 0) return std::nullopt;
    return Completion{posted_ - back, count};
  }

 private:
  uint64_t mask_;
  uint64_t first_ = 0;
  uint64_t posted_ = 0;
};

// Its reap() gives posted operations in the order in which their answers arrived. One may come twice, or never.
class DatagramInitiator : public Initiator {
 public:
  explicit DatagramInitiator(Nanos loss_timeout) : loss_timeout_(loss_timeout) {}

  DatagramInitiator* as_datagrams() final { return this; }
  // How long an operation may stay unanswered once a later one has been answered.
  Nanos loss_timeout() const { return loss_timeout_; }

  // The operation is overdue, and must no longer hold back others. Its answer may still come.
  virtual void release(uint64_t /*op*/) {}
  // A running total of the datagrams that arrived at either end and found no room there, if that is counted.
  virtual std::optional<uint64_t> receiver_drops() { return std::nullopt; }

 private:
  Nanos loss_timeout_;
};

}  // namespace rackgauge
