// Measures one path, with the engine of `bench`.
#pragma once

#include "mesh/job/messages.h"
#include "mesh/plan.h"

namespace rackgauge::mesh {

struct PathHooks {
  std::function<void()> before_step;  // May wait for the other paths.
  std::function<void()> progressed;
};

// The seed of a path's arrivals, so that no two senders have the same bursts.
uint64_t seed_for(const Path& path, uint64_t seed);

// A failure does not throw. It is the status of the report's last result. Workers prefer `own_cpus`.
PathReport run_path(const Machine& machine, const MeshPlan& plan, const std::string& secret, const CpuList& own_cpus,
                    const PathOrder& order, const PathHooks& hooks);

}  // namespace rackgauge::mesh
