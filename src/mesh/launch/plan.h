#pragma once

#include <string>
#include <vector>

namespace rackgauge::mesh {

// How to start the ranks, where no launcher has.
struct LaunchPlan {
  std::vector<std::string> hosts;
};

}  // namespace rackgauge::mesh
