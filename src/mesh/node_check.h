// The node check that each rank runs before the scan, and what the verdicts make of it.
#pragma once

#include "check/node/plan.h"
#include "mesh/survey.h"
#include "result/node/result.h"

namespace rackgauge::mesh {

// It forks, so the process must have no other threads.
NodeCheck run_node_check(const node::CheckPlan& plan);

// What rank 0 needs to know of a check.
NodeCheck digest_of(const NodeResult& result);

// Adds to the reason of each suspect node what its check found that may explain it.
void cite_node_checks(const Fleet& fleet, Verdicts& verdicts);

// An error for each code that the checks failed with, and a note if some could not read or judge everything.
std::vector<Finding> node_check_findings(const Fleet& fleet);

// In rising order.
std::vector<Rank> ranks_that_failed_their_check(const Fleet& fleet);

}  // namespace rackgauge::mesh
