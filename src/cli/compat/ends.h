#pragma once

#include "base/machine.h"
#include "cli/compat/translation.h"

namespace rackgauge::compat {

// Runs this end of the test, as its client or its server, and prints the table. Throws if it fails.
void run_test(const Machine& machine, const Test& test);

}  // namespace rackgauge::compat
