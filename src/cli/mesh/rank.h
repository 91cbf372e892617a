// The life of one process of rackgauge-mesh.
#pragma once

#include <memory>

#include "cli/old_command.h"
#include "mesh/job/post.h"

namespace rackgauge::cli {

inline constexpr const char* kHowToLaunch =
    "start one rank on each of at least two hosts: 'mpirun --hostfile hosts -N 1 --bind-to none rackgauge mesh', or "
    "'srun --mpi=pmix --ntasks-per-node 1 rackgauge mesh'; to try it here, 'mpirun -np 4 --oversubscribe rackgauge "
    "mesh'";

// Throws only before the job is joined. After that it ends the process itself, without unwinding: threads may still
// be serving, or be stuck with a frozen peer.
[[noreturn]] void live_as_rank(const Arguments& arguments, std::unique_ptr<mesh::Post> (*join_job)());

}  // namespace rackgauge::cli
