#pragma once

#include <string>

#include "bench/run_result.h"

namespace rackgauge {

// A row for each step, with the same columns whatever the run. What was not measured is an empty cell.
// Every cell is a number or one of our own words, so none needs quoting.
std::string to_csv(const RunResult& run);

}  // namespace rackgauge
