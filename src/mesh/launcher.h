// What can be known of MPI without loading it.
#pragma once

#include "result/doctor.h"

namespace rackgauge::mesh {

inline constexpr const char* kHowToLaunch =
    "start one rank on each of at least two hosts: 'mpirun --hostfile hosts -N 1 --bind-to none rackgauge mesh', or "
    "'srun --mpi=pmix --ntasks-per-node 1 rackgauge mesh'; to try it here, 'mpirun -np 4 --oversubscribe rackgauge "
    "mesh'";

// Why MPI has given this process a job of one rank.
Error lone_rank_error();

// The rank that mpirun or srun has given this process; none if neither started it.
std::optional<size_t> launched_rank();

// rackgauge-mesh, beside this program. Throws if it was not built.
std::filesystem::path helper_program();

CheckResult check_helper();

}  // namespace rackgauge::mesh
