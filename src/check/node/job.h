// The job of `check`: read the node, and judge it.
#pragma once

#include "base/options.h"
#include "check/node/plan.h"
#include "result/node/result.h"

namespace rackgauge::node {

// Throws unless the file is the result of a check that finished.
NodeResult read_baseline(const std::string& path);

void add_waiver_option(Options& options, CheckPlan& plan);
// Declares all of the check's options, including --waive.
void add_check_options(Options& options, CheckPlan& plan);

// It forks, so the process must have no other threads.
void check_node(const CheckPlan& plan, NodeResult& result);

}  // namespace rackgauge::node
