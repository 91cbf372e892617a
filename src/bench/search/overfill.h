#pragma once

#include <span>

#include "result/bench/step.h"

namespace rackgauge {

// Sweeps and searches offer more than a link can carry on purpose, and a full queue then drops packets however sound
// the link is. This marks `step` as overfilled, in place of lossy, if it was near or above the capacity that it and the
// `earlier` steps of its size have shown.
void mark_if_overfilled(StepResult& step, std::span<const StepResult> earlier);

}  // namespace rackgauge
