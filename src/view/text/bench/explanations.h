#pragma once

#include <string>

#include "bench/run_result.h"
#include "view/text/style.h"

namespace rackgauge {

// What each flag in the table means for this run, and anything else that could mislead. Empty if nothing.
std::string explain_flags(const RunResult& run, Style style);

// A sentence on the curve's knee or SLO, whichever was looked for.
std::string explain_curve(const RunResult& run, const Curve& curve, Style style);

// The cause of the tail, if the verdict has a step that needs explaining.
std::string explain_tail(const RunResult& run);

// A line for each requirement that a step missed.
std::string explain_misses(const RunResult& run);

}  // namespace rackgauge
