// write-manual FOLDER, which the build runs: writes FOLDER/man1/*.1 and the completion script FOLDER/rackgauge.
#include <unistd.h>

#include <filesystem>

#include "base/output_file.h"
#include "cli/commands.h"
#include "cli/manual/completion.h"
#include "cli/manual/man_page.h"
#include "compat/drop_in.h"
#include "runner/console.h"

int main(int argc, char** argv) try {
  using namespace rackgauge;
  if (argc != 2) throw usage_error("no folder is given", "run write-manual FOLDER");
  const std::filesystem::path folder = argv[1];
  std::vector<cli::Command> commands = cli::all_commands();
  for (const std::string& name : compat::drop_in_names()) commands.push_back(compat::drop_in_command(name));

  std::filesystem::create_directories(folder / "man1");
  OutputFile(folder / "man1/rackgauge.1", std::nullopt).write(cli::main_man_page(commands));
  for (const cli::Command& command : commands) {
    OutputFile(folder / "man1" / (cli::man_page_name(command) + ".1"), std::nullopt).write(cli::man_page(command));
  }
  OutputFile(folder / "rackgauge", std::nullopt).write(cli::bash_completion(commands));
} catch (const std::exception& exception) {
  rackgauge::cli::Console(STDERR_FILENO).print_error(rackgauge::as_error(exception));
  return rackgauge::cli::kExitFailed;
}
