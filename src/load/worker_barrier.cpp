#include "load/worker_barrier.h"

#include <algorithm>

namespace rackgauge {
namespace {

constexpr Nanos kLead = 200 * kMicrosecond;
constexpr Nanos kLeadPerYieldingWorker = 20 * kMicrosecond;

}  // namespace

Nanos WorkerBarrier::arrive(const RealTime& time, const Signals& signals, WaitMode wait) {
  if (++arrived_ == workers_) {
    const Nanos lead =
        std::max(kLead + (signals.must_yield(wait) ? workers_ * kLeadPerYieldingWorker : 0), earliest_.remaining());
    start_ = {.on_clock = time.now() + lead, .monotonic = monotonic_ns() + lead, .since_epoch = unix_ns() + lead};
    open_.store(true, std::memory_order_release);
  }
  while (!signals.stopping()) {
    if (const std::optional<Start> agreed = start()) return agreed->on_clock;
    RealTime::yield();
  }
  return time.now();
}

}  // namespace rackgauge
