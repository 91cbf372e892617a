#pragma once

#include "result/node/result.h"
#include "view/text/terminal.h"

namespace rackgauge {

// The node as a table, and then the verdict.
void print(const NodeResult& result, Terminal& terminal);

}  // namespace rackgauge
