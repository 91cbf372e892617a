#pragma once

#include "result/compare.h"
#include "view/text/terminal.h"

namespace rackgauge {

void print(const compare::CompareResult& result, Terminal& terminal);

}  // namespace rackgauge
