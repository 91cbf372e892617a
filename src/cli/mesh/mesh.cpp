#include "cli/mesh/mesh.h"

#include "base/wait.h"
#include "cli/commands.h"
#include "cli/mesh/files.h"
#include "mesh/job/rank.h"
#include "mesh/launcher.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

using mesh::MeshPlan;

constexpr const char* kMeshExamples = R"(Examples:
  mpirun --hostfile hosts -N 1 --bind-to none --quiet rackgauge mesh --json mesh.json
      Every node over TCP, ending with the one to replace.
  srun --mpi=pmix --ntasks-per-node 1 --cpu-bind none rackgauge mesh --transport verbs --require 'bw>360Gbit/s'
      The same under Slurm, adapter by adapter, against a limit as well.
  mpirun ... rackgauge mesh --pattern many-to-one --probe beside
      Each sender's share of one receiver, and the latency meanwhile.

Files are written on rank 0's host.
Exits with 0 for a pass, 3 for a fail, and 4 if something could not be tested or judged.)";

// Rank 0 usually has the same error as the others. They wait before they throw theirs, so that the launcher ends them
// first, and the user reads it once.
void let_rank_0_fail_first(const std::function<void()>& work) try { work(); } catch (const Error& error) {
  constexpr Nanos kDelay = 3 * kSecond;
  const size_t rank = mesh::launched_rank().value_or(0);
  if (rank == 0) throw;
  std::signal(SIGTERM, SIG_DFL);
  sleep_for(kDelay);
  throw Error(fmt::format("rank {} on {}: {}", rank, HostInfo::read({}).name, error.what()), error.hint(),
              error.kind());
}

void declare_mesh(Options& options, MeshPlan& plan) {
  add_mesh_options(options, plan);
  add_mesh_file_options(options, plan);
  for (const Option& declared : options.all()) {
    options[declared.name].store = [store = declared.store](std::string_view text) {
      let_rank_0_fail_first([&] { store(text); });
    };
  }
}

void complete_mesh(MeshPlan& plan, Options& options, Files& files) {
  let_rank_0_fail_first([&] { complete_from_options(plan, options); });
  if (mesh::launched_rank().value_or(0) == 0) return open_mesh_files(plan, options, files);
  forget_mesh_files(plan, options);
}

// Only the helper links MPI, so no other command loads it.
void execute_helper(const MeshPlan& /*plan*/, MeshResult& result, Runner& /*runner*/) {
  let_rank_0_fail_first([&] {
    const std::filesystem::path helper = mesh::helper_program();
    if (!mesh::launched_rank()) throw usage_error("mesh was not started by an MPI launcher", mesh::kHowToLaunch);
    std::vector<char*> argv(result.command.size() + 1);
    std::ranges::transform(result.command, argv.begin(), [](std::string& word) { return word.data(); });
    execv(helper.c_str(), argv.data());
    throw errno_error("cannot run " + helper.string(), "build it again, on a host like this one");
  });
}

}  // namespace

Command make_mesh_command(void (*run)(const MeshPlan&, MeshResult&, Runner&)) {
  return make_command<MeshPlan, MeshResult>(
      {.info = {"mesh", "Test every pair of hosts under MPI, and name the bad node or link", kMeshExamples},
       .declare = declare_mesh,
       .complete = complete_mesh,
       .run = run,
       .print = print,
       .outputs = mesh_outputs()});
}

Command mesh_command() { return make_mesh_command(execute_helper); }

}  // namespace rackgauge::cli
