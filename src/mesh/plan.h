#pragma once

#include "bench/plan.h"
#include "mesh/launch/plan.h"
#include "mesh/survey.h"

namespace rackgauge::mesh {

// Everything that was asked for. Each rank measures by its own plan; rank 0's gives the schedule and verdicts.
struct MeshPlan {
  Plan load;  // Without a peer or a device.
  Probe probe = Probe::kNone;
  Plan echoes;  // The probe's.
  bool wait_is_given = false;
  RailOptions rails;
  SurveyPlan survey;
  SystemFiles files;
  LaunchPlan launch;
  std::vector<std::string> surviving_hosts;  // With --resume: the journal's, by rank, less those that were lost.
  std::string journal;                       // The file's name; empty for none.
  bool keeps_journal = false;                // Otherwise it is removed once the result has been saved.
  Nanos startup_timeout = kMinute;
  Nanos grace = 5 * kSecond;  // The time that a rank has beyond a pair's timeout.

  // How long a rank may take to answer over MPI.
  Nanos rank_timeout() const { return load.workload.timeout + grace; }
};

// Those of `bench` that make sense between every pair, with the mesh's defaults, and the mesh's own.
void add_mesh_options(Options& options, MeshPlan& plan);

// Fills in what follows from the options, and validates the plans of the load and the probe. Throws a usage error.
void complete_from_options(MeshPlan& plan, const Options& options);

}  // namespace rackgauge::mesh
