// The two texts of `stat`: its table, and perf's fields.
#pragma once

#include "result/cpu.h"
#include "view/text/terminal.h"

namespace rackgauge {

// "the mean of 7 runs out of 10, of which 2 failed".
std::string describe_runs(const StatResult& result);

std::string interval_lines(const StatInterval& interval);
std::string stat_totals(const StatResult& result, Style style);

// As `perf stat -x` prints them, with the result's separator. A result that has intervals has no lines of totals.
std::string interval_fields(const StatResult& result, const StatInterval& interval);
std::string total_fields(const StatResult& result, bool had_intervals);

}  // namespace rackgauge
