// The range in which a GPU's clock is plausible. The decoder of captures and their results both judge by it.
#pragma once

#include <cstdint>

namespace rackgauge::rgp::limits {

inline constexpr uint64_t kMinClockHz = 1'000'000;
inline constexpr uint64_t kMaxClockHz = 20'000'000'000;

}  // namespace rackgauge::rgp::limits
