// Host files, as they are written for Open MPI, MPICH, pdsh and batch systems.
#pragma once

#include <string>
#include <vector>

namespace rackgauge::mesh {

// The names, in their order and with any repeats. Counts of slots are dropped. Throws a usage error that gives the
// line.
std::vector<std::string> parse_host_file(std::string_view text);

// The names of --hosts: a list, or '@' and the name of a host file. Throws a usage error.
std::vector<std::string> read_hosts(std::string_view typed);

}  // namespace rackgauge::mesh
