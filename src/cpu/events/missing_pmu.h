#pragma once

#include <string_view>

#include "cpu/events/event.h"

namespace rackgauge::cpu {

// What to say when no PMU answers to that name.
Obstacle missing_pmu(std::string_view name);

}  // namespace rackgauge::cpu
