// `rackgauge profile`.
#pragma once

#include "base/observer.h"
#include "profile/plan.h"
#include "result/profile.h"

namespace rackgauge::profile {

// Samples until the Supervisor says that it is over. `child` is the plan's command, or null. Stacks are unwound as they
// come, so nothing is written to disk, and little is left to do at the end.
void run_profile(const Plan& plan, cpu::Child* child, ProfileResult& result, Observer& observer);

}  // namespace rackgauge::profile
