// The least that a sound path carries, from its ports' rates. It shows a fault that all pairs share, which no
// comparison between them can.
#pragma once

#include "mesh/cell.h"

namespace rackgauge::mesh {

// What, apart from the link, bounds a measurement's bandwidth.
struct LoadShape {
  unsigned threads = 1;
  unsigned depth = 16;
  bool offloaded = false;        // Adapters move the data, not CPUs.
  bool has_idle_latency = true;  // A cell's p50 is from an idle link, and not from the load.
};

// The lower of the two ends' rates; 0 if either is unknown.
uint64_t line_rate_of(const Path& path, const Fleet& fleet);

// In bytes per second, and so low that neither the CPUs nor the load's own depth and pace explain less. 0 where the
// ports' rates say nothing.
double least_bandwidth(const Cell& cell, const Fleet& fleet, const LoadShape& load);

}  // namespace rackgauge::mesh
