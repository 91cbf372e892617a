// What can be known of MPI without loading it.
#pragma once

#include "result/doctor.h"

namespace rackgauge::mesh {

// The rank that mpirun or srun has given this process; none if neither started it.
std::optional<size_t> launched_rank();

// rackgauge-mesh, beside this program. Throws if it was not built.
std::filesystem::path helper_program();

CheckResult check_helper();

}  // namespace rackgauge::mesh
