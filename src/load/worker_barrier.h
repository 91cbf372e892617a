#pragma once

#include <atomic>
#include <optional>

#include "base/time.h"
#include "load/waiting.h"

namespace rackgauge {

// Gives workers one start, chosen when the last of them is ready.
class WorkerBarrier {
 public:
  struct Start {
    Nanos on_clock;  // On the workers' clock; the others are the same moment on the system's clocks.
    Nanos monotonic;
    Nanos since_epoch;
  };

  explicit WorkerBarrier(unsigned workers, Nanos earliest = 0)
      : workers_(workers), earliest_(Deadline::after(earliest)) {}

  // Returns the start, which is a little ahead so that everyone hears of it in time.
  Nanos arrive(const RealTime& time, const Signals& signals, WaitMode wait);

  std::optional<Start> start() const {
    return open_.load(std::memory_order_acquire) ? std::optional(start_) : std::nullopt;
  }

 private:
  unsigned workers_;
  Deadline earliest_;
  std::atomic<unsigned> arrived_ = 0;
  std::atomic<bool> open_ = false;  // The last to arrive publishes `start_` with it.
  Start start_{};
};

}  // namespace rackgauge
