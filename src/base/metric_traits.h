// What a reader must know about a counter or metric besides its name and unit.
#pragma once

#include <array>

#include "base/names.h"

namespace rackgauge {

// Prometheus's types. A counter adds up over time, so its rate is what to chart; a gauge is a level or a ratio.
enum class MetricType : char { kGauge, kCounter, kUntyped };

inline constexpr auto kMetricTypes = std::to_array<Named<MetricType>>(
    {{"gauge", MetricType::kGauge}, {"counter", MetricType::kCounter}, {"untyped", MetricType::kUntyped}});
constexpr const auto& names_of(MetricType) { return kMetricTypes; }

// Which way a change is an improvement.
enum class Better : char { kUnknown, kHigher, kLower };

inline constexpr auto kBetterNames = std::to_array<Named<Better>>(
    {{"unknown", Better::kUnknown}, {"higher", Better::kHigher}, {"lower", Better::kLower}});
constexpr const auto& names_of(Better) { return kBetterNames; }

}  // namespace rackgauge
