// A capture's problems, as the rows of results.
#pragma once

#include "result/rgp.h"
#include "rgp/problems.h"

namespace rackgauge::capture {

void add_problems(std::vector<RgpProblem>& rows, const std::string& file, const rgp::Problems& problems);
// kFailed if part of the capture could not be read.
Status read_status(const rgp::Problems& problems);

}  // namespace rackgauge::capture
