#pragma once

#include <optional>
#include <string>

#include "bench/run_result.h"

namespace rackgauge {

// One line, without a line break, on the step that is running. `done` is none during its warm-up.
std::string progress_bar(const RunResult& run, const StepRequest& request, std::optional<double> done);

}  // namespace rackgauge
