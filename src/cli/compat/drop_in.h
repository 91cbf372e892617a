#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/old_command.h"

namespace rackgauge::compat {

// ub_bench, urma_perftest, and perftest's eight programs.
std::vector<std::string> drop_in_names();

// For the manual. It cannot be run.
cli::OldCommand describe_drop_in(const std::string& name);

cli::ExitStatus run_drop_in(const std::string& name, std::span<const std::string> words);

}  // namespace rackgauge::compat
