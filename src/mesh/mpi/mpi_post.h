#pragma once

#include <memory>

#include "mesh/job/post.h"

namespace rackgauge::mesh {

// Blocks until all ranks have started.
std::unique_ptr<Post> join_mpi_job();

}  // namespace rackgauge::mesh
