#pragma once

#include <vector>

#include "runner/command.h"

namespace rackgauge::cli {

// In the order of the help.
std::vector<Command> all_commands();

}  // namespace rackgauge::cli
