#pragma once

#include "bench/plan.h"
#include "mesh/survey.h"

namespace rackgauge::mesh {

// Where a cell's latency comes from: the load itself, or small echoes over a connection of their own.
enum class Probe { kNone, kBefore, kBeside };

inline constexpr auto kProbes =
    std::to_array<Named<Probe>>({{"none", Probe::kNone}, {"before", Probe::kBefore}, {"beside", Probe::kBeside}});

// Everything that was asked for. Each rank measures by its own; the schedule and the verdicts are rank 0's.
struct MeshPlan {
  Plan load;  // Without a peer or a device.
  Probe probe = Probe::kNone;
  Plan echoes;  // The probe's.
  std::vector<std::string> command;
  bool wait_is_given = false;
  RailWish rails;
  SurveyPlan survey;
  Nanos startup_timeout = kMinute;
  Nanos grace = 5 * kSecond;  // That a rank has beyond a pair's timeout.

  // For a rank to answer over MPI.
  Nanos patience() const { return load.workload.timeout + grace; }
};

}  // namespace rackgauge::mesh
