// Filling in what a plan leaves open, and refusing one that cannot be run. Errors are usage errors, and name the option
// through flag().
#pragma once

#include "bench/plan.h"

namespace rackgauge {

inline constexpr uint64_t kDefaultSize = 64;
inline constexpr uint32_t kPipelineDepth = 128;

// Chooses the transport, sizes, mode, depth and port where the plan has none, and checks all of it.
void complete(Plan& plan);

// The same for the workload alone, which is all that a server gets.
void complete_workload(Plan& plan);

// Throws unless the plan's --iters and bursts fit a step at that many operations per second and thread. complete() does
// this, except for shares of a peak that is yet to be measured.
void check_slowest_rate(const Plan& plan, double slowest);

// Throws unless this process may use each of them.
void check_cpus_are_ours(const CpuList& cpus);

}  // namespace rackgauge
