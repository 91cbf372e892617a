// From a list of names to the hosts of a job, and the network on which MPI reaches them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "mesh/launch/network.h"
#include "mesh/launch/plan.h"

namespace rackgauge::mesh {

enum class Repeats {
  kOnlyOfOneHost,  // A repeated name is a further rank only if the list has no other host.
  kAreRanks,
};

// Each host once, in the order of the names, except that this host comes first. Throws a usage error for a name that no
// host can have, and unless there are from 2 to kMaxRanks ranks.
std::vector<JobHost> find_job_hosts(std::span<const std::string> names, Repeats repeats);

struct ControlNetwork {
  std::string for_ranks;            // As local_address_on() takes it. Empty if it is not known.
  std::optional<LocalAddress> own;  // This host's address there, with a subnet that holds the other hosts too.
};

// The one that the plan names, or else the one by which this host reaches the others.
ControlNetwork choose_control_network(const LaunchPlan& plan);

}  // namespace rackgauge::mesh
