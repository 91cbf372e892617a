#include <unistd.h>

#include "base/wait.h"
#include "cli/common_options.h"
#include "cli/mesh/outputs.h"
#include "cli/mesh/plan.h"
#include "cli/mesh/rank.h"
#include "mesh/launcher.h"

namespace rackgauge::cli {
namespace {

constexpr const char* kMeshExamples = R"(Examples:
  mpirun --hostfile hosts -N 1 --bind-to none --quiet rackgauge mesh --json mesh.json
      Every node over TCP, ending with the one to replace.
  srun --mpi=pmix --ntasks-per-node 1 --cpu-bind none rackgauge mesh --transport verbs --require 'bw>360Gbit/s'
      The same under Slurm, adapter by adapter, against a limit as well.
  mpirun ... rackgauge mesh --pattern many-to-one --probe beside
      Each sender's share of one receiver, and the latency meanwhile.

Exits with 0 for a pass, 3 for a fail, and 4 if something could not be tested or judged.)";

// Rank 0 usually has the same complaint, and the launcher then ends the others before they repeat it.
constexpr Nanos kDelayOfComplaint = 3 * kSecond;

void check_request(const Arguments& arguments, size_t rank) try {
  const mesh::MeshPlan plan = mesh_plan_from(arguments, Topology());
  system_files_from(arguments);
  if (rank == 0) const MeshOutputs writable(arguments, plan);
  mesh::helper_program();
} catch (const Error& error) {
  if (rank == 0) throw;
  sleep_for(kDelayOfComplaint);
  if (caught_signal() != 0) _exit(kExitInterrupted);
  throw Error(fmt::format("rank {} on {}: {}", rank, HostInfo::read({}).name, error.what()), error.hint(),
              error.kind());
}

// Only the helper links MPI, so no other command loads it.
ExitStatus execute_mesh(const Arguments& arguments) {
  const std::optional<size_t> rank = mesh::launched_rank();
  check_request(arguments, rank.value_or(0));
  if (!rank) throw usage_error("mesh was not started by an MPI launcher", kHowToLaunch);
  std::vector<std::string> words = arguments.all(kTyped, std::identity());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  const std::filesystem::path helper = mesh::helper_program();
  execv(helper.c_str(), argv.data());
  throw errno_error("cannot run " + helper.string(), "build it again, on a host like this one");
}

}  // namespace

OldCommand mesh_command() {
  std::vector<OptionGroup> groups = mesh_plan_options();
  const OptionGroup output = {
      "Output, on rank 0's host ('-' is standard output; the summary then goes to standard error)",
      {{"--json", "FILE", "The whole result"},
       {"--csv", "FILE", "A row for each measurement"},
       {"--journal", "FILE", "Append each round as it ends (the JSON's name + .journal, kept only if the run fails)"}}};
  groups.insert(groups.begin() + 2, output);
  groups.push_back(system_file_options());
  return {"mesh", "Test every pair of hosts under MPI, and name the bad node or link", groups, kMeshExamples,
          execute_mesh};
}

}  // namespace rackgauge::cli
