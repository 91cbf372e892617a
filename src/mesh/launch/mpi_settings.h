// The variables that keep MPI on TCP and on one interface, and so off the fabric under test.
#pragma once

#include <map>
#include <string>

namespace rackgauge::mesh {

// `--hosts` sets this for its ranks, to the control network as local_address_on() takes it, or to kAnyNetwork.
inline constexpr const char* kLaunchedVariable = "RACKGAUGE_LAUNCHED_ON";
inline constexpr std::string_view kAnyNetwork = "*";

using Variables = std::map<std::string, std::string>;

// Those of Open MPI that are the same on every host, less any that the user has set.
Variables open_mpi_over_tcp();

// Sets this rank's variables, before MPI is loaded and any thread starts. Under the user's own launcher, and with no
// `control_network`, MPI chooses its network. Throws a usage error if this host is not on the network.
void set_mpi_variables(const std::string& control_network);

}  // namespace rackgauge::mesh
