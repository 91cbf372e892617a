#pragma once

#include "cli/old_command.h"

namespace rackgauge::cli {

// The names that --metric gives. Throws if one is neither a metric nor a group.
std::vector<std::string> checked_metrics(const Arguments& arguments);

}  // namespace rackgauge::cli
