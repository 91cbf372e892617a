// A whole scan and its retests, over anything that can measure a batch.
#pragma once

#include "mesh/verdict/reference_checks.h"

namespace rackgauge::mesh {

struct SurveyPlan {
  ScheduleOptions schedule;
  unsigned retests = 3;
  size_t steps = 1;                             // For each path, at most.
  std::optional<LoadShape> load = LoadShape();  // None turns the line-rate check off.
  unsigned threads = 1;
  bool adds_threads = false;               // Until more carry no more.
  std::optional<double> oversubscription;  // The ratio that the fabric is meant to have.
  // The tolerances that the user gave. The rest come from default_tolerance().
  std::optional<double> bandwidth_ratio;
  std::optional<double> bandwidth_floor;
  std::optional<double> latency_ratio;
  std::optional<Nanos> latency_floor;
  std::optional<double> tail_ratio;
  std::optional<Nanos> tail_floor;
};

// The state of a scan: whatever is known so far, also after a failure.
struct Survey {
  void add_numa(uint8_t rail, Rank rank, const std::optional<EndNuma>& end) {
    if (end) numa.try_emplace({rail, rank}, *end).first->second.merge(*end);
  }

  Fleet fleet;
  ResultLog results;
  size_t planned_rounds = 0;
  size_t finished_rounds = 0;
  std::vector<RailThreads> threads;  // By rail.
  Tolerance tolerance;
  std::optional<double> accepted_oversubscription;
  std::map<BaselineKey, Baseline> baselines;
  Verdicts verdicts;
  std::map<std::pair<uint8_t, Rank>, EndNuma> numa;  // By rail and rank, over all of its paths.

  std::optional<Error> failure;
  Phase phase = Phase::kStartUp;
  std::vector<Rank> waiting_for;  // When it failed.
  Nanos elapsed = 0;
};

// Adds the results of the latest batch of `results`, whose paths' ports are all up. Throws if the job cannot go on.
using Measure = std::function<void(const Batch& batch, ResultLog& results)>;

// Each rank's inventory, as it is at the time of the call.
using TakeInventory = std::function<std::vector<Node>()>;

// Scans survey.fleet, but for the paths that survey.results has already. Throws what its callbacks throw, and a usage
// error for a plan that does not fit the fleet.
void run_survey(const SurveyPlan& plan, const Measure& measure, Survey& survey,
                const TakeInventory& take_inventory = {});

// For a survey that has failed: names the suspects that the measurements show without further retests.
void judge_what_was_measured(Survey& survey);

}  // namespace rackgauge::mesh
