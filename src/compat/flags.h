// The flags of the tools that we stand in for, and the reading of their command lines.
#pragma once

#include "base/options.h"

namespace rackgauge::compat {

struct ToolFlag {
  enum class Use {
    kRenamed,     // It is `bench` under another name.
    kTranslated,  // The tool's translate function reads it.
    kInherent,    // What it asks for is always so.
    kRefused,     // `help` says why.
  };

  char letter;             // Or 0.
  std::string_view name;   // Without the dashes.
  std::string_view value;  // Empty for a switch; in brackets if it is optional.
  Use use;
  std::string_view bench;  // The option of `bench` that it stands for, in the plan and in messages.
  std::string_view help;

  // "-s/--size".
  std::string spelling() const;
};

// Appends the flags that all three tools have alike.
void add_general_flags(std::vector<ToolFlag>& flags);
// Appends refused flags, each written like "sniffer", "flows=" if it takes a value, or "B/source_mac=" with a letter.
void add_refused_flags(std::vector<ToolFlag>& flags, std::string_view why,
                       std::initializer_list<std::string_view> names);

std::vector<ToolFlag> perftest_flags();
std::vector<ToolFlag> urma_flags(bool of_ub_bench);

// Refused flags are left out: scripts search the help to learn what a build supports.
void add_tool_options(Options& options, std::span<const ToolFlag> flags);

// Reads the words as getopt_long does: in any order, with long names abbreviated, and with the last value of a flag
// that is given twice. Returns the operands. Throws a usage error for a flag that is unknown or refused.
std::vector<std::string> parse_tool_line(std::span<const ToolFlag> flags, std::span<const std::string> words,
                                         Options& options);

}  // namespace rackgauge::compat
