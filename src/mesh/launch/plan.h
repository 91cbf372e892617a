#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rackgauge::mesh {

// A host of a job, and how many ranks it gets.
struct JobHost {
  std::string name;
  size_t ranks = 1;
  bool is_this_host = false;
  std::vector<uint32_t> addresses;  // IPv4, in the host's byte order. Empty if the name has none here.
};

// How to start the ranks, where no launcher has.
struct LaunchPlan {
  std::string typed_hosts;      // A list, or '@' and a file's name.
  std::vector<JobHost> hosts;   // In the order of their ranks. Empty if there is nothing to launch.
  std::string control_network;  // For MPI: the name of an interface, or a subnet. Empty if none was given.
  bool names_files = false;     // Whether rank 0 is to read or write any.
};

}  // namespace rackgauge::mesh
