// rackgauge-mesh, which `rackgauge mesh` executes with its own arguments, once it has checked them.
#include "base/wait.h"
#include "cli/mesh/mesh.h"
#include "mesh/job/rank.h"
#include "runner/command_line.h"
#include "runner/runner.h"

namespace rackgauge::cli {
namespace {

// Once it has begun to join the job, the process ends only here, unless MPI aborts it.
void run_as_rank(const mesh::MeshPlan& plan, MeshResult& result, Runner& runner) {
  mesh::run_rank(plan, result, runner,
                 {.join_job = mesh::join_mpi_job,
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
                  .exit = [](int status) { std::_Exit(status); }});
}

ExitStatus run(int argc, const char* const* argv) {
  set_up_process();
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
