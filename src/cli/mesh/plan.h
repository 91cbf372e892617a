#pragma once

#include "base/topology.h"
#include "cli/old_command.h"
#include "mesh/plan.h"

namespace rackgauge::cli {

// Those of `bench` that make sense between every pair, and the mesh's own.
std::vector<OptionGroup> mesh_plan_options();

// Throws a usage error, naming the flag.
mesh::MeshPlan mesh_plan_from(const Arguments& arguments, const Topology& topology);

}  // namespace rackgauge::cli
