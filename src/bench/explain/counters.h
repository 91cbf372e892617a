// What one end counted in a step's window, counter by counter, as it is read and as a server sends it.
#pragma once

#include <optional>

#include "base/json/fields.h"
#include "base/time.h"

namespace rackgauge {

struct CounterFigure {
  std::string name;
  bool is_metric = false;  // Else it is a count, which can be divided by the operations.
  std::optional<double> total;
  std::string reason;  // Why there is no total.
  std::vector<std::optional<double>> intervals;
  RACKGAUGE_FIELDS(name, is_metric, total, reason, intervals)
};

using EndCounters = std::vector<CounterFigure>;

// The window, on the counting end's CLOCK_MONOTONIC. The last interval has what is left.
struct Window {
  Nanos start = 0;
  Nanos length = 0;
  Nanos interval = 0;
  uint64_t intervals = 0;
};

// None if there is no such counter, or it was not counted.
std::optional<double> total_of(const EndCounters& counters, std::string_view name);

// Every counter without a value, each with that reason.
EndCounters no_counters(const std::string& reason);

}  // namespace rackgauge
