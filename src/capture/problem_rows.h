// A capture's problems, as the rows of results.
#pragma once

#include "result/rgp.h"
#include "rgp/problems.h"

namespace rackgauge::capture {

// A remedy that names a command gets the whole of it. `missing_hz` is as for Remedies.
void add_problems(std::vector<RgpProblem>& rows, const std::string& file, const rgp::Problems& problems,
                  std::optional<uint64_t> missing_hz = {});
// The same for those of following waves, which have no place in the file.
void add_walk_problems(std::vector<RgpProblem>& rows, const std::string& file, const rgp::Problems& problems);
// kFailed if part of the capture could not be read.
Status read_status(const rgp::Problems& problems);

}  // namespace rackgauge::capture
