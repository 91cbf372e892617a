// The command lines of the tools that we stand in for, as data.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/old_command.h"

namespace rackgauge::compat {

struct Flag {
  enum class Use {
    kRenamed,     // It is `bench` under another name.
    kTranslated,  // The dialect's translator reads it.
    kInherent,    // What it asks for is always so.
    kRefused,     // `help` says why.
  };

  char letter;             // Or 0.
  std::string_view name;   // Without the dashes.
  std::string_view value;  // Empty for a switch; in brackets if it is optional.
  Use use;
  std::string_view bench;  // The flag of `bench` that it becomes, if there is one.
  std::string_view help;

  // "-s/--size".
  std::string spelling() const;
};

std::vector<Flag> perftest_flags();
std::vector<Flag> urma_flags(bool of_ub_bench);

struct CommandLine {
  cli::Arguments given;  // By spelling, so that errors name both forms. A flag given twice has its last value.
  std::vector<std::string> operands;
};

// As getopt_long reads it: in any order, with long names abbreviated. Throws a usage error for a flag that
// is unknown or refused.
CommandLine parse(std::span<const Flag> flags, std::span<const std::string> words);

// Refused flags are left out: scripts search the help to learn what a build supports.
std::string help_for(std::span<const Flag> flags);

}  // namespace rackgauge::compat
