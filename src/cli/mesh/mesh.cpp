#include "cli/mesh/mesh.h"

#include "base/environment.h"
#include "base/wait.h"
#include "cli/commands.h"
#include "cli/mesh/files.h"
#include "cli/mesh/launch.h"
#include "mesh/launch/announcements.h"
#include "mesh/launch/mpi_settings.h"
#include "mesh/launcher.h"
#include "view/text/print.h"

namespace rackgauge::cli {
namespace {

using mesh::MeshPlan;

constexpr const char* kMeshExamples = R"(Examples:
  rackgauge mesh --hosts 'gpu[001-128]' --json mesh.json
      Test every node over TCP, and name any node to replace. This starts the mpirun of Open MPI or MPICH.
  rackgauge mesh --hosts 'gpu[001-128]' --device eth2 --expect 100Gbit/s
      Log in by the management names, test the network on eth2, and hold each pair to its line rate.
  rackgauge mesh --hosts @hosts --transport verbs --topology topology.conf --drain bad-hosts
      Test each adapter and every uplink, and write the hosts to drain to a file.
  rackgauge mesh --hosts @hosts --pattern many-to-one --probe beside
      Measure each sender's share of one receiver's bandwidth, and the latency under that load.
  salloc -N 128 --exclusive --mem 0 srun --mpi=pmix --ntasks-per-node 1 --cpu-bind none --propagate=NONE rackgauge mesh
      Run under Slurm, with all of each node's CPUs and the node's own locked-memory limit. MPICH needs --mpi=pmi2.
  mpirun --hostfile hosts -N 1 --bind-to none --quiet rackgauge mesh --control-device eth0
      Run under your own mpirun, and keep MPI's traffic on the management network.

A rail is one port on each host, such as mlx5_0:1. Each pair is compared with the baseline, which is the figure that
the best sixth of the rail's pairs reach. Defaults are shown in brackets.
Files are read and written on rank 0's host. That is this host if --hosts lists it, and otherwise the first listed.
Exits with status 0 for a pass, 3 for a fail, and 4 if something could not be tested or judged.)";

void declare_mesh(Options& options, MeshPlan& plan) {
  mesh::announce_early_failures();
  add_launch_options(options, plan.launch);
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
  const std::optional<size_t> rank = mesh::launched_rank();
  if (rank > 0U) return forget_mesh_files(plan, options);
  if (plan.launch.typed_hosts.starts_with('@')) files.reads(plan.launch.typed_hosts.substr(1), "--hosts");
  // A rank must not launch again, even if its launcher has given it no number.
  if (rank || !environment(mesh::kLaunchedVariable).empty()) return open_mesh_files(plan, options, files);
  complete_launch(plan, options, files);
}

// Only the helper loads MPI.
void execute_helper(const MeshPlan& plan, MeshResult& result, Runner& runner) {
  let_rank_0_fail_first([&] {
    const std::filesystem::path helper = mesh::helper_program();
    if (!plan.launch.hosts.empty()) launch_and_exit(plan, result.command, runner);
    if (!mesh::launched_rank())
      throw usage_error("mesh has no --hosts, and was not started by an MPI launcher", mesh::kHowToLaunch);
    if (mesh::launched_rank() == 0U && !plan.launch.typed_hosts.empty() && environment(mesh::kLaunchedVariable).empty())
      runner.report("note: a launcher has started the ranks already, so --hosts has no effect");
    mesh::announce_life();
    std::vector<char*> argv(result.command.size() + 1);
    std::ranges::transform(result.command, argv.begin(), [](std::string& word) { return word.data(); });
    execv(helper.c_str(), argv.data());
    throw errno_error("cannot run " + helper.string(), "build it again, on a host like this one");
  });
}

}  // namespace

void let_rank_0_fail_first(const std::function<void()>& work) try { work(); } catch (const Error& error) {
  constexpr Nanos kDelay = 3 * kSecond;
  const size_t rank = mesh::launched_rank().value_or(0);
  if (rank == 0) throw;
  std::signal(SIGTERM, SIG_DFL);
  sleep_for(kDelay);
  throw Error(fmt::format("rank {} on {}: {}", rank, HostInfo::read({}).name, error.what()), error.hint(),
              error.kind());
}

Command make_mesh_command(void (*run)(const MeshPlan&, MeshResult&, Runner&)) {
  return make_command<MeshPlan, MeshResult>(
      {.info = {"mesh", "Test every pair of hosts under MPI, and name the bad node, link or uplink", kMeshExamples},
       .declare = declare_mesh,
       .complete = complete_mesh,
       .run = run,
       .print = print,
       .outputs = mesh_outputs()});
}

Command mesh_command() { return make_mesh_command(execute_helper); }

}  // namespace rackgauge::cli
