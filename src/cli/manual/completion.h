#pragma once

#include <span>
#include <string>

#include "runner/command.h"

namespace rackgauge::cli {

// A script that completes commands and flags, and leaves all else to the shell's own completion of file names.
std::string bash_completion(std::span<const Command> commands);

}  // namespace rackgauge::cli
