

#include "base/wait.h"
#include "cli/commands.h"
#include "compat/drop_in.h"
#include "runner/command_line.h"
#include "runner/runner.h"

namespace rackgauge::cli {
namespace {

void take_over_process() {
  set_up_process();
  catch_interrupts();
}

int run(int argc, const char* const* argv) {
  reserve_standard_descriptors();
  // A drop-in command is chosen by the program's own name, or by the first argument.
  std::vector<std::string> words(argv, argv + argc);
  if (!words.empty()) words.front() = std::filesystem::path(words.front()).filename();
  for (size_t index = 0; index < std::min<size_t>(words.size(), 2); ++index) {
    if (std::ranges::count(compat::drop_in_names(), words[index]) > 0) {
      take_over_process();
      return compat::run_drop_in(std::span(words).subspan(index));
    }
  }

  const std::vector<Command> commands = all_commands();
  const Invocation invocation = parse_command_line(commands, argc, argv);
  if (!invocation.job || !invocation.job->info.runs_a_program) take_over_process();
  if (!invocation.job) {
    Console(STDOUT_FILENO).print(invocation.text);
    return kExitDone;
  }
  return run_job(*invocation.job, {argv, argv + argc});
}

}  // namespace
}  // namespace rackgauge::cli

int main(int argc, char** argv) {
  return rackgauge::cli::run_main([&] { return rackgauge::cli::run(argc, argv); });
}
