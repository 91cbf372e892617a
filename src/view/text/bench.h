#pragma once

#include "result/bench/result.h"
#include "view/text/terminal.h"

namespace rackgauge {

// The heading, a row for each step as it finishes, and then the summary. Each missed limit is also a warning.
void print(const BenchResult& result, Terminal& terminal);

// A curve in text: response time, on a log scale, against achieved bandwidth, with the knee marked.
// Untimed steps are drawn as achieved against offered rate. Empty if there are not two points.
std::string draw_chart(const BenchResult& run, const Curve& curve, Style style);

// A line on the curve's knee or SLO, whichever was looked for.
std::string curve_text(const BenchResult& result, const Curve& curve, Style style);

// "device mlx5_0; mtu_bytes 4096".
std::string link_text(const LinkEntries& link);

}  // namespace rackgauge
