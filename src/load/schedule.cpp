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
      left_in_burst_(burst_),
      period_(to_fixed(static_cast<double>(burst_) * kSecond / pacing.rate)),
      // The half rounds each even due time to the nearest nanosecond.
      next_(poisson_ ? 0 : std::min(period_ / workers * worker + to_fixed(0.5), kFixedNever)),
      // With the rate mixed in, the steps of a sweep do not all repeat the luck of one stream.
      gaps_(mix(mix(pacing.seed) + std::bit_cast<uint64_t>(pacing.rate)) + worker) {
  if (poisson_) advance();
}

Schedule::Fixed Schedule::to_fixed(double nanos) {
  return nanos < static_cast<double>(kNever) ? static_cast<Fixed>(std::ldexp(nanos, kFractionBits)) : kFixedNever;
}

Nanos Schedule::elapsed() const {
  return whole_nanos(std::min(next_ + period_ / burst_ * (burst_ - left_in_burst_), kFixedNever));
}

void Schedule::fill(std::span<Nanos> times) {
  if (poisson_) return fill_randomly(times);
  // Only the slower way stops at kNever.
  const bool stays_in_range = Uint128{times.size()} * (whole_nanos(period_) + 1) + next() < kNever;
  if (burst_ == 1 && stays_in_range) return fill_evenly(times);
  fill_in_bursts(times);
}

void Schedule::fill_evenly(std::span<Nanos> times) {
  const Fixed period = period_;
  Fixed next = next_;
#pragma GCC unroll 4
  for (Nanos& time : times) {
    time = whole_nanos(next);
    next += period;
  }
  next_ = next;
}

void Schedule::fill_in_bursts(std::span<Nanos> times) {
  const Fixed period = period_;
  Fixed next = next_;
  uint64_t left = left_in_burst_;
  for (Nanos& time : times) {
    time = whole_nanos(next);
    if (--left > 0) continue;
    left = burst_;
    next = std::min(next + period, kFixedNever);
  }
  next_ = next;
  left_in_burst_ = left;
}

void Schedule::fill_randomly(std::span<Nanos> times) {
  const Fixed unit = period_ >> ExponentialDraws::kFractionBits;
  Fixed next = next_;
  for (Nanos* time = times.data(); time != times.data() + times.size();) {
    const std::span<const uint32_t> gaps = gaps_.take(times.data() + times.size() - time);
    // With a mean gap of under 67 ms, one multiplication is enough, and kNever is far away.
    if (const auto short_unit = static_cast<uint64_t>(unit); short_unit == unit && next < kFixedNever / 2) {
#pragma GCC unroll 4
      for (const uint32_t gap : gaps) {
        *time++ = whole_nanos(next);
        next += Fixed{short_unit} * gap;
      }
    } else {
      for (const uint32_t gap : gaps) {
        *time++ = whole_nanos(next);
        next = add_until_never(next, unit, gap);
      }
    }
  }
  next_ = next;
}

Schedule::Fixed Schedule::add_until_never(Fixed time, Fixed step, uint64_t count) {
  return count == 0 || step <= (kFixedNever - time) / count ? time + step * count : kFixedNever;
}

void Schedule::skip(uint64_t count) {
  if (count == 1) return advance();
  const uint64_t from_start_of_burst = burst_ - left_in_burst_ + count;
  left_in_burst_ = burst_ - from_start_of_burst % burst_;
  next_ = add_until_never(next_, period_, from_start_of_burst / burst_);
}

uint64_t Schedule::count_before(Nanos end) const {
  if (!poisson_) return count_at_mean_rate_before(end);
  Schedule ahead = *this;
  std::array<Nanos, 100> times{};
  uint64_t count = 0;
  while (ahead.next() < end && count < kMaxDrawsToCount) {
    ahead.fill(times);
    count += std::ranges::lower_bound(times, end) - times.begin();
  }
  return count + ahead.count_at_mean_rate_before(end);
}

uint64_t Schedule::count_at_mean_rate_before(Nanos end) const {
  if (next() >= end) return 0;
  const Fixed left = (static_cast<Fixed>(end) << kFractionBits) - next_;
  return static_cast<uint64_t>((left - 1) / period_) * burst_ + left_in_burst_;
}

}  // namespace rackgauge
