// What can be known of MPI and its launcher without loading either.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <vector>

#include "base/error.h"

namespace rackgauge::mesh {

// srun's own --exclusive would also limit the step to one CPU for each rank, so salloc takes the nodes.
inline constexpr const char* kHowToLaunch =
    "name at least two hosts: 'rackgauge mesh --hosts gpu[001-128]', or to try it here, '--hosts localhost,localhost'; "
    "or start one rank on each yourself: 'mpirun --hostfile hosts -N 1 --bind-to none rackgauge mesh', or 'salloc -N "
    "128 --exclusive --mem 0 srun --mpi=pmix --ntasks-per-node 1 --cpu-bind none --propagate=NONE rackgauge mesh'";

inline constexpr const char* kMpiLibraryVariable = "RACKGAUGE_MPI_LIB";

// MPIs of one family have one ABI.
enum class MpiFamily { kOpenMpi, kMpich };

inline constexpr std::array kMpiFamilies = {MpiFamily::kOpenMpi, MpiFamily::kMpich};

std::string_view mpi_name(MpiFamily family);
// For dlopen(), in the order to try them.
std::vector<std::string> library_names(MpiFamily family);

// What started a process, by its environment.
struct Launcher {
  static Launcher of_this_process();

  std::string name;                 // For use in a sentence.
  std::vector<MpiFamily> families;  // Those that may work under it, the likeliest first.
  size_t ranks = 0;                 // 0 if it does not say.
};

// The rank that mpirun or srun has given this process; none if neither started it.
std::optional<size_t> launched_rank();

// Whether Hydra, the launcher of MPICH, started this process.
bool is_under_hydra();

// Why MPI has given this process a job of one rank.
Error lone_rank_error();
// The error for a rank that is alone although the launcher has started several.
Error wrong_mpi_error(const Launcher& launcher, std::string_view library);

std::filesystem::path this_program();
// rackgauge-mesh, beside this program. Throws if it is not there.
std::filesystem::path helper_program();

}  // namespace rackgauge::mesh
