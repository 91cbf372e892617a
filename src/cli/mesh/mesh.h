// `rackgauge mesh` checks its options and executes rackgauge-mesh, which parses them again and runs a rank.
// With --hosts it first has a launcher start it on each of them.
#pragma once

#include "mesh/plan.h"
#include "runner/command.h"

namespace rackgauge::cli {

// Rank 0 usually has the same error as the others. They wait before they throw theirs, so that the launcher ends them
// first, and the user reads it once.
void let_rank_0_fail_first(const std::function<void()>& work);

// The two programs differ only in `run`.
Command make_mesh_command(void (*run)(const mesh::MeshPlan& plan, MeshResult& result, Runner& runner));

}  // namespace rackgauge::cli
