// From the cells of a scan to named nodes and links, by retests. docs/mesh.md has the rules.
#pragma once

#include <functional>
#include <span>

#include "mesh/verdict/suspect.h"

namespace rackgauge::mesh {

struct Verdicts {
  std::vector<Suspect> suspects;  // Nodes first.
  std::vector<Suspect> unstable;  // Fell short in the scan, but not again.
  size_t not_retested = 0;        // Paths that fell short, beyond what one rank's retests have room for.
};

struct Retests {
  unsigned passes = 0;
  size_t parallel = kMaxRanks;
  // Measures one pass, adding to the cells.
  std::function<void(std::span<const Batch>)> run;
};

Verdicts inquire(const Fleet& fleet, const Cells& cells, const Yardstick& yardstick, const Retests& retests);

}  // namespace rackgauge::mesh
