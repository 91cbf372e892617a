#pragma once

#include "result/timeline.h"
#include "view/text/terminal.h"

namespace rackgauge {

// How each input was aligned.
void print(const TimelineResult& result, Terminal& terminal);

// "`file` (bench on node7)", fit for a terminal.
std::string input_title(const TimelineInput& input, std::string_view file);

}  // namespace rackgauge
