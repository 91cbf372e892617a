#pragma once

#include "base/options.h"

namespace rackgauge::cli {

// If the option `config_option` was given, sets each option that was not from the TOML file that it names. The file's
// keys are the options' names; they may stand in a table named for `command`. Throws a usage error that names the line.
void read_config_file(Options& options, std::string_view config_option, std::string_view command);

}  // namespace rackgauge::cli
