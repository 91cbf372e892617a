// Where the time of a capture went.
#pragma once

#include <deque>
#include <vector>

#include "rgp/analysis.h"

namespace rackgauge::rgp {

// An activity that outlives its trace.
struct Longest {
  std::string label;
  Activity activity;  // Without its name.
};

struct Total {
  uint64_t count = 0;
  double ns = 0;
};

struct PipelineTotal {
  std::string label;
  uint64_t pipeline = 0;
  Total total;
};

struct Summary {
  Analysis analysis;
  uint64_t traces = 0;
  Nanos start = 0;
  Nanos end = 0;
  std::array<Total, kKinds.size()> totals;  // By kind.
  std::vector<PipelineTotal> pipelines;     // These four are the longest few, the longest first.
  std::vector<Longest> longest_dispatches;
  std::vector<Longest> longest_barriers;
  std::vector<Longest> longest_regions;
  std::deque<Activity> dispatches;  // And draws, in order, as many as were asked for.

  const Total& total_of(Kind kind) const { return totals[static_cast<size_t>(kind)]; }
};

struct SummaryOptions {
  uint64_t shader_hz = 0;
  size_t longest = 0;
  size_t listed_dispatches = 0;
  Progress progress;
};

Summary summarise(const Contents& contents, const SummaryOptions& options);

// The mean number of resident waves while there are any, and its share of an engine's slots.
struct Occupancy {
  std::optional<double> mean_waves;
  std::optional<double> share;
};

Occupancy occupancy_of(const Contents& contents, const StreamTally& tally);

// Of the samples that have a value.
struct SeriesRange {
  uint64_t samples = 0;
  std::optional<double> min;
  std::optional<double> mean;
  std::optional<double> max;
};

SeriesRange range_of(const Series& series);

}  // namespace rackgauge::rgp
