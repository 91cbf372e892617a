#include "mesh/launcher.h"

#include "base/environment.h"
#include "base/units.h"

namespace rackgauge::mesh {

Error lone_rank_error() { return usage_error("the job has only one rank, or its launcher gives no MPI", kHowToLaunch); }

std::optional<size_t> launched_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID"}) {
    if (!environment(name).empty()) return parse_count(environment(name));
  }
  // A batch script has a rank too, but no step.
  if (environment("SLURM_STEP_ID").empty() || environment("SLURM_PROCID").empty()) return std::nullopt;
  return parse_count(environment("SLURM_PROCID"));
}

std::filesystem::path helper_program() {
  std::filesystem::path helper = std::filesystem::read_symlink("/proc/self/exe").replace_filename("rackgauge-mesh");
  if (!std::filesystem::exists(helper)) {
    throw Error(fmt::format("this build has no MPI: there is no {}", helper.string()),
                "install the package rackgauge-mesh, or MPI's headers (libopenmpi-dev) and build again; keep "
                "rackgauge-mesh beside rackgauge");
  }
  return helper;
}

CheckResult check_helper() try {
  helper_program();
  return {"mesh", CheckResult::State::kOk, "built with MPI; start it with mpirun or srun"};
} catch (const Error& error) {
  return {"mesh", CheckResult::State::kWarning, error.what(), error.hint()};
}

}  // namespace rackgauge::mesh
