#pragma once

#include "bench/run_result.h"

namespace rackgauge {

// Holds a run against its --require and --slo, and names what went wrong in it. docs/verdicts.md has the rules.
RunVerdict judge_run(const RunResult& run);

// "step 3 (64 B, 2.00k ops/s) missed p99<50us: p99 was 63.1 us".
std::string miss_words(const RunResult& run, const Miss& miss);

}  // namespace rackgauge
