// The files that `mesh` reads and writes. All of them are on rank 0's host.
#pragma once

#include "mesh/plan.h"
#include "runner/command.h"

namespace rackgauge::cli {

void add_mesh_file_options(Options& options, mesh::MeshPlan& plan);
std::vector<Output<MeshResult>> mesh_outputs();

// For rank 0: reads the inputs into the plan, and names the journal. Throws usage errors.
void open_mesh_files(mesh::MeshPlan& plan, const Options& options, Files& files);
// For the other ranks, on whose hosts the files and their directories need not exist.
void forget_mesh_files(mesh::MeshPlan& plan, Options& options);

}  // namespace rackgauge::cli
