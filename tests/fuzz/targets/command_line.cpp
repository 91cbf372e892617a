// Each part is a word after the name of a command that runs a program.
#include "cli/commands.h"
#include "fuzz/checks.h"
#include "fuzz/targets.h"
#include "runner/program_line.h"

namespace rackgauge::fuzz {

void command_line(std::string_view input) {
  static const std::unique_ptr<cli::Job> kStat = cli::stat_command().make_job();
  const std::vector<std::string_view> parts = parts_of(input);
  const std::vector<std::string> words(parts.begin(), parts.end());
  cli::ProgramLine line;
  if (!accepts([&] { line = cli::split_program_line(kStat->info, kStat->options, words); }) || line.asks_for_help)
    return;
  require(line.program.size() <= words.size() && std::equal(line.program.rbegin(), line.program.rend(), words.rbegin()),
          "the program gets the last words as they are");

  std::vector<std::string> spelt_out;
  for (const auto& [name, value] : line.options)
    spelt_out.push_back(kStat->options[name].is_switch() ? name : fmt::format("{}={}", name, value));
  spelt_out.emplace_back("--");
  spelt_out.insert(spelt_out.end(), line.program.begin(), line.program.end());
  const cli::ProgramLine again = cli::split_program_line(kStat->info, kStat->options, spelt_out);
  require(again.options == line.options && again.program == line.program, "the long form means the same");
}

}  // namespace rackgauge::fuzz
