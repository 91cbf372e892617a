#include "bench/search/step_runner.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench/limits.h"

namespace rackgauge {

double tidy_rate(double rate) {
  return parse_rate(fmt::format("{:.3g}", std::clamp(rate, limits::kMinRate, limits::kMaxRate)));
}

}  // namespace rackgauge
