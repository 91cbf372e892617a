// What the terminal and the page both say of a scan.
#pragma once

#include "result/mesh/step_paths.h"

namespace rackgauge::mesh {

// "940 Mbit/s", "12.0 us" or "0.1%". Empty if it was not measured.
std::string figure_text(PathFigure figure, double value);

// "eth0, step 2, 64 KiB, 1.00k ops/s", less what is not known.
std::string step_label(const RailStep& step);

// The share of what its rail's line rate can carry. NaN if that is not known.
double line_rate_share(const MeshResult& result, const FleetFigures& fleet);

// "100 Gbit/s, by its ports". Empty if the rail has none.
std::string line_rate_text(const TestedRail& rail);

// "cuda:0", or "cuda:0 on 7 ranks, cuda:1 on 1 rank". Empty if every port used the host's memory.
std::string gpu_memory_text(const TestedRail& rail);

// The part of each name that tells it from the others: "n011" of "gpu-r00-n011.example.com". Short names stay whole.
std::vector<std::string> distinct_parts(std::vector<std::string> names);

}  // namespace rackgauge::mesh
