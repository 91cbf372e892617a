#pragma once

#include "runner/command.h"

namespace rackgauge::compat {

// ub_bench, urma_perftest, and perftest's eight programs.
std::vector<std::string> drop_in_names();

// For the manual.
cli::Command drop_in_command(const std::string& name);

// `words` start with the drop-in's name. They are read as its tool reads them, and not by parse_command_line().
cli::ExitStatus run_drop_in(std::span<const std::string> words);

}  // namespace rackgauge::compat
