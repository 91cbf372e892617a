// What `rgp info` concludes from a capture. docs/reference/rgp.md has the rules.
#pragma once

#include "capture/workload.h"

namespace rackgauge::capture {

// Sets `busy` and the findings of a summary that is otherwise complete.
void conclude(RgpSummary& summary, const Workload& workload, bool lost_contents);

}  // namespace rackgauge::capture
