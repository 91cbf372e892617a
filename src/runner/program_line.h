// The line of a command that runs a program, which needs no "--", as perf's needs none.
#pragma once

#include "runner/command.h"

namespace rackgauge::cli {

struct ProgramLine {
  Dictionary<std::string> options;  // By their own long names, with their values.
  std::vector<std::string> program;
  bool asks_for_help = false;
};

// `words` follow the command's name. The program starts after "--", or at the first word that is neither an option nor
// an option's value. Letters may be bundled, and a value attached: -aA, -r3, --repeat=3. Throws a usage error.
ProgramLine split_program_line(const CommandInfo& command, const Options& options, std::span<const std::string> words);

}  // namespace rackgauge::cli
