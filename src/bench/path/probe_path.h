// Finds which sizes of packet reach the plan's server and come back.
#pragma once

#include "base/machine.h"
#include "base/observer.h"
#include "bench/plan.h"
#include "result/link/line_rate.h"

namespace rackgauge {

// Sets the path's `probes` and `header_bytes`. TCP is probed with single segments in each direction, and an adapter
// with the plan's own operation at several sizes. Throws if small packets do not pass within `timeout`.
void probe_path(const Machine& machine, const Plan& plan, Nanos timeout, LinkPath& path, Observer& observer);

// For a run that has been analysed. If it timed out and probes show a black hole, this makes that its cause.
void look_for_black_hole(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer);

}  // namespace rackgauge
