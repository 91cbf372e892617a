#pragma once

#include "cli/old_command.h"
#include "transport/options.h"

namespace rackgauge::cli {

// A flag for each knob.
std::vector<OptionGroup> tuning_options();
TransportOptions tuning_from(const Arguments& arguments);

}  // namespace rackgauge::cli
