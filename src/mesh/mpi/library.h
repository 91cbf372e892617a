// Finds and loads an MPI library. Only rackgauge-mesh has this code.
#pragma once

#include "base/shared_library.h"
#include "mesh/launcher.h"

namespace rackgauge::mesh::mpi {

struct Library {
  // Such as "Open MPI v4.1.4".
  std::string version() const;

  SharedLibrary symbols;
  MpiFamily family;
  std::string file;
};

// The one that RACKGAUGE_MPI_LIB names, or else `likeliest`, or else the first of those families that this host has.
// Throws if there is none. A process can load only one, since their functions have the same names.
Library load_library(std::span<const MpiFamily> families, std::string_view likeliest = {});

// The one for the launcher that started this process, loaded at the first call.
const Library& launchers_library();

}  // namespace rackgauge::mesh::mpi
