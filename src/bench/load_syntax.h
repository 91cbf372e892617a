// Rates, sweeps and sizes as they are typed. Errors are usage errors.
#pragma once

#include "bench/plan.h"

namespace rackgauge {

struct Rates {
  RateUnit unit = RateUnit::kOpsPerThread;
  std::vector<double> values;
};

// "50k".
Rates parse_rate_per_thread(std::string_view text);
// "500Mbit/s", "50%" or "50k".
Rates parse_total_rate(std::string_view text);
// A list or START:END:STEP, all in one kind of unit; plain numbers are for each thread. It is empty for "auto".
Rates parse_sweep(std::string_view text);

// Throws if it is out of range. A total rate must also be checked for each thread, once the sizes are known.
void check_rate(double rate, RateUnit unit);

// `what` ends in a verb, such as "'1:1G:1' has".
Error too_many_steps(std::string_view what);

namespace parsers {
// A list of sizes and of ranges. "64:1K", "64..1K" and "64-1K" all double from 64 for as long as they stay within 1K.
Parser<std::vector<uint64_t>> sizes();
}  // namespace parsers

// The line rate that --expect gives, in bytes per second.
double parse_expected_rate(std::string_view text);

}  // namespace rackgauge
