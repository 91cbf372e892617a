// A figure of a saved result: its value in each repeat, and what that repeat knows of its own noise.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/metric_traits.h"

namespace rackgauge::compare {

// All are in the figure's unit, and none but `value` is negative.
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
  std::vector<double> values() const;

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

inline std::vector<double> Figure::values() const {
  std::vector<double> all;
  all.reserve(repeats.size());
  for (const Repeat& repeat : repeats) all.push_back(repeat.value);
  return all;
}

}  // namespace rackgauge::compare
