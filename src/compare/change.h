// A figure of a saved result, how much it changed between two sides, and how much of that noise cannot explain.
#pragma once

#include <algorithm>

#include "base/metric_traits.h"

namespace rackgauge::compare {

// A figure's value in one repeat, and what that repeat knows of its own noise. All members are in the figure's unit,
// and none but `value` is negative.
struct Repeat {
  double value = 0;
  // At most this much of the value may be due to chance and to the hosts' stalls. It is never blamed on the link.
  double allowance = 0;
  // The part of the allowance that short, measured stalls of the hosts account for. It does not stand against a pass.
  double excused = 0;
  // How much worse another run of the same link might be, by the variation within this one.
  std::optional<double> scatter;
};

struct Figure {
  std::vector<double> values() const {
    std::vector<double> all(repeats.size());
    std::ranges::transform(repeats, all.begin(), &Repeat::value);
    return all;
  }

  std::string name;
  std::string unit;
  Better better = Better::kUnknown;
  bool is_usual = true;        // Else it is compared only when asked for.
  bool is_rare_event = false;  // A count that chance alone moves by its square root.
  bool is_tail = false;        // A percentile above the median, or the maximum.
  // The share by which separate runs may differ although nothing varies within each.
  double drift = 0;
  std::vector<Repeat> repeats;
  std::string reason;  // Why there are none.
};

// Changes are shares of the old value: 0.2 is 20% more. One from zero is infinite.
struct Change {
  struct Interval {
    double low;
    double high;
  };

  double before = 0;
  double after = 0;
  double share = 0;
  std::optional<Interval> interval;  // If anything is known of the noise.

  // These are worsenings, whichever way is worse. None falls when a new repeat gets worse.
  double proven = 0;             // The least that the change can be.
  double unexplained = 0;        // Without what the new side's added stalls excuse.
  double beyond_allowance = 0;   // Without all that they could account for.
  double worst_unexplained = 0;  // The worst new repeat, without what its stalls excuse, against the worst old one.
  double worst_repeat = 0;       // The least by which the worst new repeat lies beyond the old ones.

  double proven_gain = 0;  // The least by which it is better.
  double new_range = 0;    // From the best new repeat to the worst.
};

// The geometric mean; or the plain one, if some value is not above zero.
double typical(std::span<const double> values);

// All the repeats of a figure, which has some, as one.
Repeat as_one_repeat(const Figure& figure);

// By what share of `from` the value `to` is worse. It is negative if that is better.
double worsening(Better better, double from, double to);

// Noise alone gives `proven` above zero with chance `risk`. Both figures have repeats.
Change estimate_change(const Figure& before, const Figure& after, double risk);

// The mean count of rare events that lies three standard deviations above `count`.
double poisson_limit(double count, size_t repeats);

// What Student's t exceeds, in either direction, with chance `risk`.
double critical_t(double freedom, double risk);

}  // namespace rackgauge::compare
