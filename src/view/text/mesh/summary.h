#pragma once

#include <string>

#include "mesh/plan.h"
#include "result/judgement.h"

namespace rackgauge::mesh {

// The outcome and the findings, then the figures, and last the verdict. Its length is bounded whatever the size of the
// job, by leaving out whole entries, which the JSON has.
// It has no colour, since mpirun gives ranks a terminal even when its own output is a file.
std::string summary_of(const MeshPlan& plan, const Survey& survey, const Judgement& judgement);

}  // namespace rackgauge::mesh
