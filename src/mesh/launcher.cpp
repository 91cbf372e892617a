#include "mesh/launcher.h"

#include <fmt/format.h>

#include "base/environment.h"
#include "base/text.h"
#include "base/units.h"

namespace rackgauge::mesh {
namespace {

bool has_variable(const char* name) { return !environment(name).empty(); }

size_t count_in_variable(const char* name) { return parse_number<size_t>(environment(name)).value_or(0); }

// A batch script has a rank too, but no step. The shell of salloc has a step, with one of Slurm's reserved numbers.
bool is_in_slurm_step() {
  constexpr size_t kFirstReservedStep = 0xfffffff0;
  return has_variable("SLURM_STEP_ID") && has_variable("SLURM_PROCID") &&
         count_in_variable("SLURM_STEP_ID") < kFirstReservedStep;
}

}  // namespace

std::string_view mpi_name(MpiFamily family) { return family == MpiFamily::kOpenMpi ? "Open MPI" : "MPICH"; }

std::vector<std::string> library_names(MpiFamily family) {
  if (family == MpiFamily::kOpenMpi) return {"libmpi.so.40"};
  // The second is Debian's name. The first is then an MPI that the user has put on the path.
  return {"libmpi.so.12", "libmpich.so.12"};
}

Launcher Launcher::of_this_process() {
  using enum MpiFamily;
  // Either mpirun may itself run in a step of Slurm's, so they come first.
  if (has_variable("OMPI_COMM_WORLD_SIZE"))
    return {"Open MPI's launcher", {kOpenMpi}, count_in_variable("OMPI_COMM_WORLD_SIZE")};
  if (is_under_hydra()) return {"MPICH's launcher", {kMpich}, count_in_variable("PMI_SIZE")};
  const bool is_srun = is_in_slurm_step();
  const std::string name = is_srun ? "srun" : "the launcher";
  const size_t ranks = count_in_variable(is_srun ? "SLURM_STEP_NUM_TASKS" : "PMI_SIZE");
  if (has_variable("PMI_RANK") || has_variable("MV2_COMM_WORLD_RANK") || has_variable("PALS_RANKID"))
    return {name + " with PMI", {kMpich, kOpenMpi}, ranks};
  if (has_variable("PMIX_RANK")) return {name + " with PMIx", {kOpenMpi, kMpich}, ranks};
  // An MPI may be linked with Slurm's own PMI library. Otherwise MPICH starts alone, which we can explain, whereas
  // Open MPI aborts.
  return {name + " without --mpi", {kMpich, kOpenMpi}, ranks};
}

std::optional<size_t> launched_rank() {
  if (is_under_hydra() && !has_variable("OMPI_COMM_WORLD_RANK"))
    return count_in_variable(has_variable("PMI_RANK") ? "PMI_RANK" : "PMI_ID");
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID"}) {
    if (has_variable(name)) return parse_count(environment(name));
  }
  if (!is_in_slurm_step()) return std::nullopt;
  return parse_count(environment("SLURM_PROCID"));
}

bool is_under_hydra() {
  return has_variable("MPI_LOCALNRANKS") && (has_variable("PMI_RANK") || has_variable("PMI_ID"));
}

Error lone_rank_error() {
  return usage_error("the job has only one rank, or its launcher provides no MPI", kHowToLaunch);
}

Error wrong_mpi_error(const Launcher& launcher, std::string_view library) {
  return usage_error(
      fmt::format("wrong MPI: {} has started {} ranks, but {} sees only one", launcher.name, launcher.ranks, library),
      fmt::format("use that MPI's own launcher, or name the launcher's library in {}; srun needs --mpi=pmix for Open "
                  "MPI, and --mpi=pmi2 for MPICH",
                  kMpiLibraryVariable));
}

std::filesystem::path this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::filesystem::path helper_program() {
  std::filesystem::path helper = this_program().replace_filename("rackgauge-mesh");
  if (!std::filesystem::exists(helper)) {
    throw Error(fmt::format("this build has no MPI helper: there is no {}", helper.string()),
                "install the package rackgauge-mesh; keep rackgauge-mesh beside rackgauge");
  }
  return helper;
}

}  // namespace rackgauge::mesh
