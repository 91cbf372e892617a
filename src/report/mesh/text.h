#pragma once

#include <string>

#include "mesh/plan.h"

namespace rackgauge::mesh {

// One sentence, such as "replace node317: ...".
std::string verdict_of(const Survey& survey);

// At most 24 lines of 120 columns, whatever the size of the job. It ends with the verdict.
// It has no colour, since mpirun gives ranks a terminal even when its own output is a file.
std::string summary_of(const MeshPlan& plan, const Survey& survey);

}  // namespace rackgauge::mesh
