#pragma once

#include "cli/old_command.h"

namespace rackgauge::cli {

// `given`, and for each of those options that it lacks, what the TOML file of --config says.
Arguments with_config_file(const Arguments& given, const std::vector<OptionGroup>& groups);

}  // namespace rackgauge::cli
