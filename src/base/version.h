#pragma once

namespace rackgauge {

inline constexpr const char* kVersionText = RACKGAUGE_VERSION;

}  // namespace rackgauge
