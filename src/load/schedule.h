#pragma once

#include <cmath>

#include "base/mix.h"
#include "base/time.h"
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

  Nanos next() const { return next_; }

  // How long the operations before next() were meant to take. Part of a burst takes its share of the period.
  Nanos elapsed() const {
    return poisson_ ? next_
                    : to_nanos(static_cast<double>(index_) / static_cast<double>(burst_) * period_ + offset_ + 0.5);
  }

  void advance() {
    ++index_;
    if (poisson_) {
      add_random_gap();
    } else if (--left_in_burst_ == 0) {
      left_in_burst_ = burst_;
      next_ = burst_time(++burst_index_);
    }
  }

  // Like `count` calls of advance(), except that several Poisson arrivals are passed at their mean rate.
  void skip(uint64_t count);

  // How many operations from next() on are due before `end`. Exact, except that Poisson arrivals
  // beyond the first million are counted at their mean rate: drawing them could outlast the run.
  uint64_t count_before(Nanos end) const;

 private:
  static Nanos to_nanos(double time) { return time < static_cast<double>(kNever) ? static_cast<Nanos>(time) : kNever; }

  // Computed from the index, so that rounding never adds up.
  Nanos burst_time(uint64_t burst_index) const {
    return to_nanos(static_cast<double>(static_cast<int64_t>(burst_index)) * period_ + offset_ + 0.5);
  }

  void add_random_gap() {
    const double uniform = static_cast<double>(static_cast<int64_t>(mix(stream_ + index_) >> 11) + 1) * 0x1p-53;
    fraction_ -= std::log(uniform) * period_;
    const Nanos whole = to_nanos(fraction_);
    fraction_ -= static_cast<double>(whole);
    next_ = whole < kNever - next_ ? next_ + whole : kNever;
  }

  bool poisson_;
  uint64_t burst_;
  double period_;  // Between bursts, or the mean gap.
  double offset_;
  uint64_t stream_;  // Where this worker's random numbers begin.
  uint64_t index_ = 0;
  uint64_t burst_index_ = 0;
  uint64_t left_in_burst_;
  double fraction_ = 0;  // Of a nanosecond, carried to the next gap.
  Nanos next_ = 0;
};

}  // namespace rackgauge
