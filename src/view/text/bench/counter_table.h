#pragma once

#include "bench/run_result.h"
#include "view/text/style.h"

namespace rackgauge {

// What both ends counted in a step. Counts that neither end has are left out.
std::string counter_table(const RunResult& run, size_t step_index, Style style);

}  // namespace rackgauge
