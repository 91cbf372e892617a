#pragma once

#include <string>

#include "bench/run_result.h"
#include "view/text/style.h"

namespace rackgauge {

// What follows the table: a lone step's details, the flags in words, and each sweep's chart and knee.
std::string run_summary(const RunResult& run, Style style);

}  // namespace rackgauge
