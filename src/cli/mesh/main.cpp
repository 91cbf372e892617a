// rackgauge-mesh, which `rackgauge mesh` executes with its own arguments, once it has checked them.
#include "base/wait.h"
#include "cli/mesh/mesh.h"
#include "mesh/job/rank.h"
#include "mesh/launch/announcements.h"
#include "mesh/launch/mpi_check.h"
#include "mesh/launch/mpi_settings.h"
#include "mesh/mpi/library.h"
#include "runner/command_line.h"
#include "runner/runner.h"

namespace rackgauge::cli {
namespace {

std::unique_ptr<mesh::Communicator> join_job() {
  mesh::start_heartbeat();
  std::unique_ptr<mesh::Communicator> job;
  let_rank_0_fail_first([&] { job = mesh::join_mpi_job(); });
  return job;
}

// Once it has begun to join the job, the process ends only here, unless MPI aborts it.
void run_as_rank(const mesh::MeshPlan& plan, MeshResult& result, Runner& runner) {
  // Hydra sends this when a rank has died. Rank 0 finds that out for itself, and must live to say so.
  if (mesh::is_under_hydra()) std::signal(SIGUSR1, SIG_IGN);
  let_rank_0_fail_first([&] {
    if (!mesh::launched_rank()) throw usage_error("rackgauge-mesh is only a helper", "run 'rackgauge mesh'");
    mesh::set_mpi_variables(plan.launch.control_network);
    mesh::mpi::launchers_library();
  });
  mesh::run_rank(plan, result, runner,
                 {.join_job = join_job,
                  .finish =
                      [&] {
                        const ExitStatus status = runner.finish();
                        return mesh::RankProgram::Ending{status, status != kExitFailed && status != kExitInterrupted};
                      },
                  .report =
                      [](const Error& error) {
                        Console(STDERR_FILENO).print_error(error);
                        return exit_status_of(error);
                      },
                  .exit =
                      [](int status) {
                        mesh::announce_end(status);
                        std::_Exit(status);
                      }});
}

ExitStatus describe_library(std::string_view family_name, std::string_view likeliest) {
  for (const mesh::MpiFamily& family : mesh::kMpiFamilies) {
    if (mesh::mpi_name(family) != family_name) continue;
    const mesh::mpi::Library library = mesh::mpi::load_library({&family, 1}, likeliest);
    if (library.family != family) break;
    Console(STDOUT_FILENO).print(fmt::format("{} ({})\n", library.version(), library.file));
    return kExitDone;
  }
  return kExitFailed;
}

ExitStatus run(int argc, const char* const* argv) {
  set_up_process();
  if (argc > 2 && argv[1] == mesh::kLibraryQueryOption) return describe_library(argv[2], argc > 3 ? argv[3] : "");
  const std::array commands = {make_mesh_command(run_as_rank)};
  const Invocation invocation = parse_command_line(commands, argc, argv);
  if (!invocation.job) return Console(STDOUT_FILENO).print(invocation.text) ? kExitDone : kExitFailed;
  catch_interrupts();
  return Runner(*invocation.job, {argv, argv + argc}).run();
}

}  // namespace
}  // namespace rackgauge::cli

int main(int argc, char** argv) {
  return rackgauge::cli::run_main([&] { return rackgauge::cli::run(argc, argv); });
}
