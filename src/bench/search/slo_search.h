#pragma once

#include "bench/search/step_runner.h"
#include "result/bench/requirement.h"

namespace rackgauge {

// Searches for the highest rate that is kept up within `limit`. Returns whether it found one; if so, the
// last step that it ran is the longer one that confirmed it.
bool search_for_slo(const Requirement& limit, const StepRunner& run);

}  // namespace rackgauge
