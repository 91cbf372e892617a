// A cluster made of arithmetic, with faults planted in it, for the verdicts to find.
#pragma once

#include <functional>
#include <limits>
#include <vector>

#include "mesh/survey.h"

namespace rackgauge::mesh {

inline constexpr float kSoundBytesPerS = 10e9;
inline constexpr float kSoundP50 = 5000;
inline constexpr float kSoundP99 = 8000;

// Host "nodeN" for each rank N, with a kernel of its own and an interface "ethR" on each rail R.
std::vector<Node> simulated_nodes(size_t ranks, size_t rails = 1);

using Harm = std::function<void(PathResult&)>;

Harm slowed_to(float share);
Harm delayed_by(float factor);
Harm limited_to(float bytes_per_s);
Harm losing(float share);
Harm blocked();

struct Planted {
  enum class Way { kBoth, kOutward, kInward };  // As the first of the ranks sees it.

  std::vector<Rank> ranks;  // One for a node, two for a link.
  Harm harm;
  Way way = Way::kBoth;
  size_t last_round = std::numeric_limits<size_t>::max();
  uint8_t rail = 0;
  size_t first_round = 0;
};

// Each figure of each measurement is off by normal noise with the relative deviation `noise`.
Measure simulated_measure(size_t ranks, std::vector<Planted> faults, double noise = 0.05, uint64_t seed = 1);

Survey simulated_survey(size_t ranks, const Measure& measure, const SurveyPlan& plan = {}, size_t rails = 1);

// As if the survey had run over TCP.
MeshResult simulated_result(Survey survey, const SurveyPlan& plan);

}  // namespace rackgauge::mesh
