#pragma once

#include <cmath>

#include "base/arch.h"
#include "base/mix.h"
#include "base/time.h"
#include "load/exponential_draws.h"
#include "stats/arrival.h"

namespace rackgauge {

struct Pacing {
  // `length`, rounded up to whole periods if arrivals come in bursts. The last burst then has as long to be carried as
  // the others, and the window is offered exactly the rate.
  Nanos whole_bursts(Nanos length) const;

  double rate = 0;  // Operations per second and worker.
  Arrival arrival;
  uint64_t seed = 0;
  RACKGAUGE_FIELDS(keyed("ops_per_s", rate), arrival, seed)
};

// When each of one worker's operations is due, in nanoseconds from the start. It depends on nothing
// that happens in the run, which is what makes the load open-loop.
class Schedule {
 public:
  // Workers take turns: together they make one even stream of `workers` times the rate.
  Schedule(const Pacing& pacing, unsigned worker, unsigned workers);

  Nanos next() const { return whole_nanos(next_); }

  // How long the operations before next() were meant to take. Part of a burst takes its share of the period.
  Nanos elapsed() const;

  // Writes the due times from next() on, and moves past them. They never decrease, and do not depend on how many are
  // taken at a time.
  void fill(std::span<Nanos> times);

  void advance() {
    Nanos passed = 0;
    fill({&passed, 1});
  }

  // Like `count` calls of advance(), except that several Poisson arrivals are passed at their mean rate.
  void skip(uint64_t count);

  // How many operations from next() on are due before `end`. Exact, except that Poisson arrivals
  // beyond the first million are counted at their mean rate: drawing them could outlast the run.
  uint64_t count_before(Nanos end) const;

 private:
  // Nanoseconds in fixed point, with 64 bits on each side. A period is held to the last bit of its double, and sums are
  // exact, so rounding never adds up.
  using Fixed = Uint128;
  static constexpr int kFractionBits = 64;
  static constexpr Fixed kFixedNever = Fixed{kNever} << kFractionBits;

  static Fixed to_fixed(double nanos);
  static Nanos whole_nanos(Fixed time) { return static_cast<Nanos>(time >> kFractionBits); }
  static Fixed add_until_never(Fixed time, Fixed step, uint64_t count);

  void fill_evenly(std::span<Nanos> times);
  void fill_in_bursts(std::span<Nanos> times);
  void fill_randomly(std::span<Nanos> times);
  uint64_t count_at_mean_rate_before(Nanos end) const;

  bool poisson_;
  uint64_t burst_;
  uint64_t left_in_burst_;
  Fixed period_;  // Between bursts, or the mean gap.
  Fixed next_;    // At most kFixedNever.
  ExponentialDraws gaps_;
};

}  // namespace rackgauge
