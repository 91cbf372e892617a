// The man pages and the completion script, from the commands' options.
#pragma once

#include <span>
#include <string>

#include "runner/command.h"

namespace rackgauge::cli {

// "rackgauge-rgp-info".
std::string man_page_name(const Command& command);

std::string man_page(const Command& command);

// The page of the program itself, which lists the others.
std::string main_man_page(std::span<const Command> commands);

// A script that completes commands and flags, and leaves all else to the shell's own completion of file names.
std::string bash_completion(std::span<const Command> commands);

}  // namespace rackgauge::cli
