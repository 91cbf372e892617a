// Turns the judged figures of a comparison, and what its sides lack, into an outcome and findings.
#pragma once

#include <string>

#include "compare/comparison.h"

namespace rackgauge::compare {

// Fills in `judgement`, `is_whole` and `failure`.
void conclude(Comparison& comparison, const Side& before, const Side& after, const Rules& rules);

}  // namespace rackgauge::compare
