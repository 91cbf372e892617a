// Which streams a profile opens.
#pragma once

#include "profile/record/samplers.h"

namespace rackgauge::profile {

// The first is of kind kTasks. It settles for less where the kernel allows no more, and notes that in the result.
// Throws if nothing can be sampled.
std::vector<Stream> choose_streams(const Plan& plan, std::vector<cpu::Event> events, const cpu::Catalog& catalog,
                                   Trials& trials, ProfileResult& result);

}  // namespace rackgauge::profile
