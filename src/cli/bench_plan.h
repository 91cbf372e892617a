#pragma once

#include <vector>

#include "base/topology.h"
#include "bench/plan.h"
#include "cli/old_command.h"

namespace rackgauge::cli {

// The flags of `bench` that make up a plan.
std::vector<OptionGroup> plan_options();

// Throws a usage error, naming the flag, rather than change or ignore anything that was asked for.
Plan plan_from(const Arguments& arguments, const Topology& topology);

}  // namespace rackgauge::cli
