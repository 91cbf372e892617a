// Fault localisation: from the paths that fell short in the scan, the outliers, to the fewest causes that explain them.
// Each rail is treated by itself, in stages. Each stage takes away the outliers that it explains:
//  1. contention.cpp   Paths that are slow only while others run. They are measured again, fewer at a time.
//  2. cuts.cpp         Groups of ranks that are healthy internally, and slow with the rest.
//  3. nodes.cpp        Ranks that are slow with most partners.
//  4. links.cpp        What is left: single pairs, nodes with some bad partners, and temporary slowdowns.
// The baselines do not change here. Nothing becomes a suspect without falling short again, unless the run has ended and
// nothing can be measured. In the end each outlier is explained, is unstable, or is counted as not retested.
#pragma once

#include "mesh/verdict/rail_scan.h"

namespace rackgauge::mesh {

// This bounds the time that a pass of retests takes.
inline constexpr size_t kMostRetestedPathsOfARank = 16;

using ResultList = std::vector<const PathResult*>;

// What the stages know of one rail, and how they measure more.
struct Inquiry {
  struct Measured {
    bool is_sound(const Path& path) const { return all.contains({path, 0}) && !faulty.contains(path); }

    std::map<Path, const PathResult*> faulty;  // The gravest step of each path that fell short.
    RetestPass all;
  };

  // Runs one pass. Paths must fall short of the `control` too, which is among them.
  Measured measure(std::span<const Batch> batches, Purpose purpose, std::optional<Path> control = {}) const;
  // Retests the paths, as many at a time as do not disturb each other.
  Measured measure_apart(std::vector<Path> paths);
  size_t passes_needed() const { return retests.passes_needed(fleet); }
  bool can_measure() const { return retests.passes > 0; }

  // The gravest of the outliers that are still to be explained, up to kMostRetestedPathsOfARank for each rank.
  std::map<Path, const PathResult*> gravest_outliers() const;
  bool is_explained(const Path& path) const {
    return is_named[path.from] || is_named[path.to] || side[path.from] != side[path.to];
  }
  Diagnosis diagnosis() const { return {fleet, results, detector}; }

  const Fleet& fleet;
  const ResultLog& results;
  const OutlierDetector& detector;
  Retests retests;
  Verdicts& verdicts;
  uint8_t rail;
  RailScan scan;

  std::vector<bool> is_named = std::vector<bool>(fleet.size());  // By rank: a suspect node accounts for all its paths.
  std::vector<uint16_t> side =
      std::vector<uint16_t>(fleet.size());           // By rank: 0, or the number of the cut it is behind.
  std::vector<std::vector<Rank>> behind_cut = {{}};  // By side, from 1: the ranks that were healthy with each other.
  std::vector<Rank> known_good;                      // On side 0: those that had a healthy path, and are not in doubt.
  size_t next_control = 0;
};

void explain_contention(Inquiry& inquiry);
// Returns false if it has explained the whole rail.
bool explain_cuts(Inquiry& inquiry);
void explain_nodes(Inquiry& inquiry);
void explain_links(Inquiry& inquiry);

// In an order that has nothing to do with the ranks', so that a few at a time are spread over the switches.
std::vector<Path> scattered(std::vector<Path> paths);

}  // namespace rackgauge::mesh
