// The launchers that `--hosts` can drive, and what it tells them.
#pragma once

#include <optional>
#include <vector>

#include "mesh/launch/job_hosts.h"
#include "mesh/launcher.h"

namespace rackgauge::mesh {

struct Mpirun {
  // The one that RACKGAUGE_MPIRUN names, or else the first on the PATH. Throws if there is none of Open MPI or MPICH.
  static Mpirun find();

  // The library of an MPI under a prefix of its own, which need not be on the loader's path.
  std::optional<std::filesystem::path> own_library() const;
  // Whether the user's variables say how the launcher reaches other hosts. That is then left to them.
  bool has_users_remote_shell() const;

  std::filesystem::path file;
  MpiFamily family;
  bool is_prrte = false;  // Open MPI from release 5 on, whose launcher has other names for its settings.
};

// The command that starts `rank_command` on those hosts. It needs the files that this writes into `scratch`.
std::vector<std::string> mpirun_command(const Mpirun& mpirun, std::span<const JobHost> hosts,
                                        const ControlNetwork& network, std::span<const std::string> rank_command,
                                        const std::filesystem::path& scratch);

}  // namespace rackgauge::mesh
