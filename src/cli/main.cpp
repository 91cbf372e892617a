#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/wait.h"
#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/compat/drop_in.h"
#include "cli/console.h"
#include "cli/process_setup.h"

namespace rackgauge::cli {
namespace {

void take_over_process() {
  set_up_process();
  catch_interrupts();
}

ExitStatus run(int argc, const char* const* argv) {
  // A drop-in command is chosen by the program's own name, or by the first argument.
  std::vector<std::string> words(argv, argv + argc);
  if (!words.empty()) words.front() = std::filesystem::path(words.front()).filename();
  for (size_t index = 0; index < std::min<size_t>(words.size(), 2); ++index) {
    if (std::ranges::count(compat::drop_in_names(), words[index]) > 0) {
      take_over_process();
      return compat::run_drop_in(words[index], std::span(words).subspan(index + 1));
    }
  }

  const std::vector<Command> commands = all_commands();
  const Invocation invocation = parse_command_line(commands, argc, argv);
  if (invocation.command == nullptr || !invocation.command->runs_a_program) take_over_process();
  if (invocation.command == nullptr) {
    Console(STDOUT_FILENO).print(invocation.text);
    return kExitDone;
  }
  return invocation.command->run(invocation.arguments);
}

ExitStatus exit_status_for(const Error& error) {
  if (error.kind() == ErrorKind::kUsage) return kExitUsage;
  return error.kind() == ErrorKind::kInterrupted ? kExitInterrupted : kExitFailed;
}

}  // namespace
}  // namespace rackgauge::cli

int main(int argc, char** argv) {
  try {
    return rackgauge::cli::run(argc, argv);
  } catch (const std::exception& exception) {
    const rackgauge::Error error = rackgauge::as_error(exception);
    rackgauge::cli::Console(STDERR_FILENO).print_error(error);
    return rackgauge::cli::exit_status_for(error);
  }
}
