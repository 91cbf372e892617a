// The paths of one rail and step, small enough to hold, and which of them fall short. Matrices and comparisons are made
// of these.
#pragma once

#include "result/mesh/result.h"

namespace rackgauge::mesh {

// From the gravest, as the symptoms are.
enum class PathFigure : uint8_t { kBandwidth, kP50, kP99, kLoss };

inline constexpr auto kPathFigures = std::to_array<Named<PathFigure>>({{"bandwidth", PathFigure::kBandwidth},
                                                                       {"p50", PathFigure::kP50},
                                                                       {"p99", PathFigure::kP99},
                                                                       {"loss", PathFigure::kLoss}});

template <typename Value>
struct ByFigure {
  Value& operator[](PathFigure figure) { return values[static_cast<size_t>(figure)]; }
  const Value& operator[](PathFigure figure) const { return values[static_cast<size_t>(figure)]; }

  std::array<Value, kPathFigures.size()> values{};
};

// False if either was not measured.
inline bool is_worse(PathFigure figure, double value, double than) {
  return figure == PathFigure::kBandwidth ? value < than : value > than;
}

// Where a path begins to fall short of the `usual` figure. NaN if that was not measured, or the test is off.
double shortfall_limit(const Tolerance& tolerance, PathFigure figure, double usual);

struct PathSample {
  uint32_t from = 0;  // Ranks, until MatchedHosts renumbers them.
  uint32_t to = 0;
  ByFigure<float> figures;   // A path that failed has none.
  float cpu_wait_share = 0;  // Of the end that waited more.
  ByFigure<bool> falls_short;
  bool failed = false;
  bool retest = false;
  bool is_local = false;  // Within one host.
};

struct StepPaths {
  RailStep step;
  std::vector<PathSample> paths;
  // The fleet's figures, or what the best sixth of the paths reach if the file has none for this step.
  ByFigure<double> usual;
  ByFigure<double> limit;  // NaN if the paths were not compared.
  // Those that were measured, and loss only if there was some. The figure that shows the step's fault is the first.
  std::vector<PathFigure> figures;
};

struct ScanPaths {
  std::vector<std::string> hosts;  // By rank, with a place for each rank that a path names.
  std::vector<StepPaths> steps;
};

// One entry for each of `steps`, from one walk over the rows. Each path is as it was last measured, except on the
// `unretested_rails`, where it is as the scan's own rounds found it.
ScanPaths collect_paths(const MeshResult& result, std::span<const RailStep> steps,
                        const std::set<std::string>& unretested_rails = {});

// The median of each rank's paths, of those that it sends or of those that it receives. NaN where it has none.
std::vector<double> medians_by_rank(const StepPaths& step, PathFigure figure, size_t ranks, bool of_senders);

}  // namespace rackgauge::mesh
