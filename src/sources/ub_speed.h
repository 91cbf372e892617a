#pragma once

#include <array>

namespace rackgauge::sources {

// A port's active_speed is a urma_speed_t, which counts through these.
inline constexpr std::array kUbGigabits = {0.01, 0.1,  1.0,  2.5,   5.0,   10.0,  14.0,
                                           25.0, 40.0, 50.0, 100.0, 200.0, 400.0, 800.0};

}  // namespace rackgauge::sources
