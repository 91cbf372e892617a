// `rackgauge mesh` checks its options and executes rackgauge-mesh, which parses them again and runs a rank.
#pragma once

#include "mesh/plan.h"
#include "runner/command.h"

namespace rackgauge::cli {

// The two programs differ only in `run`.
Command make_mesh_command(void (*run)(const mesh::MeshPlan& plan, MeshResult& result, Runner& runner));

}  // namespace rackgauge::cli
