// rackgauge-mesh, which `rackgauge mesh` executes with its own arguments, once it has checked them.
#include "base/wait.h"
#include "cli/mesh/rank.h"
#include "mesh/mpi/mpi_post.h"
#include "runner/command_line.h"
#include "runner/console.h"
#include "runner/process_setup.h"

int main(int argc, char** argv) {
  using namespace rackgauge;
  try {
    const std::vector commands = {cli::adapt(cli::mesh_command())};
    const cli::Invocation invocation = cli::parse_command_line(commands, argc, argv);
    if (!invocation.job) return cli::Console(STDOUT_FILENO).print(invocation.text) ? 0 : cli::kExitFailed;
    cli::set_up_process();
    catch_interrupts();
    cli::live_as_rank(cli::old_arguments(*invocation.job, {argv, argv + argc}), mesh::join_mpi_job);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    cli::Console(STDERR_FILENO).print_error(error);
    return error.kind() == ErrorKind::kUsage ? cli::kExitUsage : cli::kExitFailed;
  }
}
