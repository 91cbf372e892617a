// From a survey, which is compact and numbers its rails and notes, to the result that is saved and shown.
#pragma once

#include <memory>

#include "mesh/plan.h"

namespace rackgauge::mesh {

// Judges the survey, and sets all of `result` but what the runner sets. Its rows are made from `survey` whenever they
// are walked.
void fill_result(const MeshPlan& plan, const std::shared_ptr<const Survey>& survey, MeshResult& result);

// `row` is a parameter so that a long walk reuses its memory.
void fill_row(const Survey& survey, const PathResult& result, PathRow& row);

}  // namespace rackgauge::mesh
