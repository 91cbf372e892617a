#pragma once

#include "result/bench/result.h"

namespace rackgauge {

// A line for each end whose host has a choice of NUMA nodes: "client's NUMA: adapter on node 1, ...".
std::string numa_lines(const BenchResult& run);

}  // namespace rackgauge
