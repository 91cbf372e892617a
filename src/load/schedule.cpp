#include "load/schedule.h"

#include <algorithm>
#include <bit>

namespace rackgauge {
namespace {

constexpr uint64_t kMaxDrawsToCount = 1'000'000;

}  // namespace

Nanos Pacing::whole_bursts(Nanos length) const {
  if (arrival.burst == 1) return length;
  const double period = static_cast<double>(arrival.burst) * kSecond / rate;
  // The margin keeps a length that is already whole.
  const double periods = std::max(std::ceil(static_cast<double>(length) / period - 1e-6), 1.0);
  return static_cast<Nanos>(std::min(periods * period + 0.5, static_cast<double>(kNever)));
}

Schedule::Schedule(const Pacing& pacing, unsigned worker, unsigned workers)
    : poisson_(pacing.arrival.kind == Arrival::Kind::kPoisson),
      burst_(pacing.arrival.burst),
      period_(static_cast<double>(burst_) * kSecond / pacing.rate),
      offset_(period_ * worker / workers),
      // With the rate mixed in, the steps of a sweep do not all repeat the luck of one stream.
      stream_(mix(mix(mix(pacing.seed) + std::bit_cast<uint64_t>(pacing.rate)) + worker)),
      left_in_burst_(burst_) {
  if (poisson_) {
    add_random_gap();
  } else {
    next_ = burst_time(0);
  }
}

void Schedule::skip(uint64_t count) {
  if (count == 1) return advance();
  index_ += count;
  if (poisson_) {
    next_ = to_nanos(static_cast<double>(next_) + static_cast<double>(count) * period_);
    return;
  }
  burst_index_ = index_ / burst_;
  left_in_burst_ = burst_ - index_ % burst_;
  next_ = burst_time(burst_index_);
}

uint64_t Schedule::count_before(Nanos end) const {
  if (next_ >= end) return 0;
  if (poisson_) {
    Schedule ahead = *this;
    uint64_t count = 0;
    for (; ahead.next_ < end && count < kMaxDrawsToCount; ++count) ahead.advance();
    if (ahead.next_ >= end) return count;
    return count + static_cast<uint64_t>(std::ceil(static_cast<double>(end - ahead.next_) / period_));
  }
  // Start from the quotient, and let burst_time() settle the boundary, so that the two always agree.
  auto bursts = static_cast<uint64_t>((static_cast<double>(end) - offset_) / period_);
  while (burst_time(bursts) < end) ++bursts;
  while (burst_time(bursts - 1) >= end) --bursts;
  return bursts * burst_ - index_;
}

}  // namespace rackgauge
