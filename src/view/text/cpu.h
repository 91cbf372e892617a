#pragma once

#include "result/stat.h"
#include "view/text/terminal.h"

namespace rackgauge {

void print(const CpuResult& result, Terminal& terminal);
void print(const EventsResult& result, Terminal& terminal);
void print(const MetricsResult& result, Terminal& terminal);
// The intervals as they come, then the totals, then each reason and remedy once.
void print(const StatResult& result, Terminal& terminal);

// "1,234,567", "0.4213", "1.25 ms": a count in full, anything else to four digits.
std::string format_figure(double value, std::string_view unit);

}  // namespace rackgauge
