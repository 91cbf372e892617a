#pragma once

#include "bench/plan.h"
#include "check/node/plan.h"
#include "mesh/launch/plan.h"
#include "mesh/map/switch_map.h"
#include "mesh/saved_scan.h"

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
  bool checks_nodes = true;
  node::CheckPlan check;
  std::optional<memory::Location> memory;              // Of a GPU.
  bool takes_nearest_gpu = false;                      // Of that kind, in place of that one.
  std::set<std::string> measuring_options;             // The names of those that decide what is measured,
  std::map<std::string, std::string> measuring_flags;  // and the values of those that were given.
  // Only rank 0 has these files.
  std::string topology_file;
  SwitchMap switches;
  std::string resumed_file;
  std::shared_ptr<const SavedScan> resumed;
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
