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

}  // namespace rackgauge::cli
