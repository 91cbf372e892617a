// The files of data/page, and Chart.js, as they were built in.
#pragma once

#include <string_view>

namespace rackgauge::html {

inline constexpr std::string_view kChartLibrary = "chart.min.js";

// Empty if it was missing when the program was built.
std::string_view asset(std::string_view name);

inline bool has_charts() { return !asset(kChartLibrary).empty(); }

}  // namespace rackgauge::html
