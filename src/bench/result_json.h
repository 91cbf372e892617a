#pragma once

#include <string>

#include "bench/run_result.h"

namespace rackgauge {

// The "rackgauge.bench/1" document, which docs/results.md describes.
std::string to_json(const RunResult& run);

}  // namespace rackgauge
