// A whole scan and its retests, over anything that can measure a batch.
#pragma once

#include <functional>
#include <optional>

#include "base/error.h"
#include "mesh/verdict/line_rate.h"
#include "mesh/verdict/verdicts.h"

namespace rackgauge::mesh {

struct SurveyPlan {
  ScheduleWish schedule;
  unsigned retests = 3;
  size_t steps = 1;                             // For each path, at most.
  std::optional<LoadShape> load = LoadShape();  // None if the ports' rates are not to be the measure.
  // Those that were given; the rest are Tolerance::usual's.
  std::optional<double> bandwidth_ratio;
  std::optional<double> bandwidth_floor;
  std::optional<double> latency_ratio;
  std::optional<Nanos> latency_floor;
  std::optional<double> tail_ratio;
  std::optional<Nanos> tail_floor;

  Tolerance tolerance_for(const Fleet& fleet) const;
};

// It holds whatever is known so far, also after a failure.
struct Survey {
  Fleet fleet;
  Cells cells;
  size_t planned_rounds = 0;
  size_t finished_rounds = 0;  // Of those.
  Tolerance tolerance;
  std::map<Series, Norm> norms;
  Verdicts verdicts;

  std::optional<Error> failure;
  std::string phase = "start-up";
  std::vector<Rank> waiting_for;  // When it failed.
  Nanos elapsed = 0;
};

// Adds the cells of the latest batch of `cells`, whose paths' ports are all up. Throws if the job cannot go on.
using Measure = std::function<void(const Batch& batch, Cells& cells)>;

// Each rank's inventory, as it is at the time of the call.
using TakeInventory = std::function<std::vector<Node>()>;

// Of survey.fleet. Throws what its callbacks throw, and a usage error for a plan that does not fit the fleet.
void run_survey(const SurveyPlan& plan, const Measure& measure, Survey& survey,
                const TakeInventory& take_inventory = {});

// Paths that contended in one step of the scan.
struct Group {
  // Jain's index: 1 if all have the same, 1/n if one has everything.
  double fairness() const;

  std::vector<const Cell*> cells;
  double bytes_per_s = 0;
};

void for_each_group(const Cells& cells, const std::function<void(const Group&)>& visit);

}  // namespace rackgauge::mesh
