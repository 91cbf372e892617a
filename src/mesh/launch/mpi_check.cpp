#include "mesh/launch/mpi_check.h"

#include <fmt/format.h>

#include "base/child_process.h"
#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "mesh/launch/mpirun.h"

namespace rackgauge::mesh {
namespace {

// The helper is asked, since it may look in further directories, and since one process cannot load both families.
std::optional<std::string> describe_library(MpiFamily family, const std::optional<Mpirun>& mpirun) {
  constexpr Nanos kTimeToLoad = 10 * kSecond;
  std::vector<std::string> words = {helper_program(), std::string(kLibraryQueryOption), std::string(mpi_name(family))};
  if (const auto beside = mpirun && mpirun->family == family ? mpirun->own_library() : std::nullopt)
    words.push_back(*beside);
  const ChildOutput said = ChildProcess({.words = words}).finish(Deadline::after(kTimeToLoad), 64 * kKiB);
  if (said.status != 0) return std::nullopt;
  return terminal_text(trim(said.output));
}

}  // namespace

CheckResult check_mpi() try {
  helper_program();
  std::optional<Mpirun> mpirun;
  std::string launcher;
  try {
    mpirun = Mpirun::find();
    launcher = fmt::format("--hosts runs {}, of {}", terminal_text(mpirun->file.string()), mpi_name(mpirun->family));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    launcher = fmt::format("--hosts cannot work: {}", error.what());
  }
  std::vector<std::string> libraries;
  bool fits = false;
  for (const MpiFamily family : kMpiFamilies) {
    const std::optional<std::string> library = describe_library(family, mpirun);
    if (!library) continue;
    libraries.push_back(*library);
    fits |= mpirun && mpirun->family == family;
  }
  const std::string found = libraries.empty() ? "no MPI library" : fmt::to_string(fmt::join(libraries, ", "));
  if (fits) return {"mesh", CheckResult::State::kOk, fmt::format("{}; {}", found, launcher)};
  return {"mesh", CheckResult::State::kWarning,
          fmt::format("{}; {}{}", found, launcher, mpirun ? ", whose library is missing" : ""),
          "install Open MPI or MPICH (Debian: openmpi-bin or mpich), or name its files in RACKGAUGE_MPIRUN and "
          "RACKGAUGE_MPI_LIB; srun needs only the library"};
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kInterrupted) throw;
  return {"mesh", CheckResult::State::kWarning, error.what(), error.hint()};
}

}  // namespace rackgauge::mesh
