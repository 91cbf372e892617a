#pragma once

#include <string>

#include "cpu/count/stat.h"
#include "view/text/style.h"

namespace rackgauge {

// A line for each figure that has a value now or may have one later.
std::string interval_text(const cpu::Interval& interval);

// The totals, then each reason and remedy once.
std::string stat_text(const cpu::StatResult& result, Style style);

}  // namespace rackgauge
