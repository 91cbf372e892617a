#pragma once

#include "cli/old_command.h"
#include "transport/tuning.h"

namespace rackgauge::cli {

// A flag for each knob.
std::vector<OptionGroup> tuning_options();
Tuning tuning_from(const Arguments& arguments);

}  // namespace rackgauge::cli
