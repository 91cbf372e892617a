// What a scan and its retests found.
#pragma once

#include <functional>
#include <span>

#include "mesh/verdict/suspect.h"

namespace rackgauge::mesh {

// A rail whose pairs agree with each other, and all carry far less than its ports' rate or than they were offered.
struct SlowRail {
  enum class Kind {
    kLasting,
    kOnlyInScan,  // A pair by itself was fast enough.
    kHostsBusy,   // The hosts waited for CPUs, so the links were not put to the test.
    kSaturated,   // The ports' rate proves no fault, but the load that was asked for was not carried.
  };

  uint8_t rail = 0;
  Kind kind = Kind::kLasting;
  double bytes_per_s = 0;
  uint64_t line_bits_per_s = 0;
  double offered_bytes_per_s = 0;
};

struct Verdicts {
  // Makes `suspects` from `by_rail`, and gives `unstable` one entry for each node.
  void merge_rails();

  std::vector<Suspect> by_rail;   // Each is of one rail.
  std::vector<Suspect> suspects;  // Nodes first, each once, with every device on which it is bad.
  std::vector<Suspect> unstable;  // Fell short in the scan, but not again.
  // The ranks of each rail that fell short with most of their partners in the scan, but not again.
  std::map<uint8_t, std::vector<Rank>> recovered;
  std::vector<SlowRail> slow_rails;
  size_t not_retested = 0;  // Paths that fell short, beyond what one rank's retests have room for.
};

// Nodes first. A node's entries become one, with each device; `by_defect`, only those that have the same defect.
std::vector<Suspect> merged(std::vector<Suspect> list, bool by_defect);

// How the verdicts get further measurements.
struct Retests {
  unsigned passes = 0;
  size_t parallel = kMaxRanks;
  // Measures one pass, adding to the cells.
  std::function<void(std::span<const Batch>, Purpose)> run;
};

}  // namespace rackgauge::mesh
