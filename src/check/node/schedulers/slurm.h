// `check` as Slurm's HealthCheckProgram.
#pragma once

#include "base/time.h"
#include "result/node/result.h"

namespace rackgauge::node {

// The reason to drain a node that has failed: one line, which scontrol stores as it is.
std::string drain_reason(const NodeResult& result);

// Drains or resumes this node as the outcome asks, and says what it did in `result.scheduler`. Throws if scontrol is
// missing, fails, or does not answer within `timeout`.
void tell_slurm(NodeResult& result, Nanos timeout);

}  // namespace rackgauge::node
