// How much a figure changed between two sets of measurements, and how sure that is.
#pragma once

#include <optional>
#include <span>

namespace rackgauge::compare {

// Changes are shares of the old value: 0.2 is 20% more. One from zero is infinite.
struct Change {
  struct Interval {
    double low;
    double high;
  };

  double before = 0;
  double after = 0;
  double share = 0;
  std::optional<Interval> interval;  // If either side was repeated.
};

// The geometric mean; or the plain one, if some value is not above zero.
double typical(std::span<const double> values);

// Welch's t interval, on logarithms where they exist. It misses the truth with chance `risk`. Neither side is empty.
Change estimate_change(std::span<const double> before, std::span<const double> after, double risk);

// What Student's t exceeds, in either direction, with chance `risk`, which is at most 0.3.
double critical_t(double freedom, double risk);

}  // namespace rackgauge::compare
