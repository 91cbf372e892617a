// What `doctor` says of MPI.
#pragma once

#include "result/doctor.h"

namespace rackgauge::mesh {

// `rackgauge-mesh OPTION FAMILY [FILE]` prints the version and the file of the library that a rank would load for
// that family, as mpi_name() spells it. FILE is the one beside the launcher.
inline constexpr std::string_view kLibraryQueryOption = "--describe-library";

CheckResult check_mpi();

}  // namespace rackgauge::mesh
