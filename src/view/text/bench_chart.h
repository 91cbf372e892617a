#pragma once

#include <string>

#include "result/bench/result.h"
#include "view/text/style.h"

namespace rackgauge {

// A curve in text: response time, on a log scale, against achieved bandwidth, with the knee marked.
// Untimed steps are drawn as achieved against offered rate. Empty if there are not two points.
std::string draw_chart(const BenchResult& run, const Curve& curve, Style style);

}  // namespace rackgauge
