#pragma once

#include "base/json/fields.h"
#include "base/time.h"

namespace rackgauge {

// For how long a worker had work outstanding and nothing completed.
struct Stalls {
  Nanos total = 0;  // In the window.
  Nanos longest = 0;
  Nanos in_warmup = 0;  // The warm-up's longest stall, if it was too long for a cold start.
  RACKGAUGE_FIELDS(keyed("total_ns", total), keyed("longest_ns", longest), keyed("warmup_ns", in_warmup))
};

}  // namespace rackgauge
