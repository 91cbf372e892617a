#pragma once

#include "runner/command.h"

namespace rackgauge::cli {

inline constexpr const char* kProgramSummary =
    "rackgauge checks a cluster's nodes and links, and finds out why they are slow.";
inline constexpr const char* kProgramExamples = R"(Examples:
  rackgauge link node7 --ssh      check the link to node7
  rackgauge bench --sweep auto    measure latency against load, over this machine's shared memory
  rackgauge bench --help          list a command's flags and defaults, with more examples)";
inline constexpr const char* kProgramDropIns =
    R"(Drop-in commands, which accept the flags and print the tables of the tools that they are named after:
  ub_bench, urma_perftest,
  ib_write_bw, ib_read_bw, ib_send_bw, ib_atomic_bw, ib_write_lat, ib_read_lat, ib_send_lat, ib_atomic_lat)";
inline constexpr const char* kProgramExitStatus =
    "Exit status: 0 success, 1 error, 2 wrong usage, 3 a check or limit failed, 4 inconclusive, 130 interrupted.";

struct Invocation {
  std::unique_ptr<Job> job;  // With its options set. Null if only `text` was asked for: the help or the version.
  std::string text;
};

// Throws a usage error.
Invocation parse_command_line(std::span<const Command> commands, int argc, const char* const* argv);

// If the option `config_option` was given, sets each option that was not from the TOML file that it names. The file's
// keys are the options' names; they may stand in a table named for `command`. Throws a usage error that names the line.
void read_config_file(Options& options, std::string_view config_option, std::string_view command);

}  // namespace rackgauge::cli
