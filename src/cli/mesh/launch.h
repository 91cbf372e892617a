// The options and the run of `mesh --hosts`, in the process that the user started.
#pragma once

#include "mesh/plan.h"
#include "runner/runner.h"

namespace rackgauge::cli {

void add_launch_options(Options& options, mesh::LaunchPlan& plan);

// Where no launcher has started this process: finds the hosts, and opens the files if rank 0 will be here.
void complete_launch(mesh::MeshPlan& plan, Options& options, Files& files);

// `command` is the command line. Once the ranks have spoken this ends the process, so that it writes none of their
// files again. Throws if they never started.
[[noreturn]] void launch_and_exit(const mesh::MeshPlan& plan, std::span<const std::string> command, Runner& runner);

}  // namespace rackgauge::cli
