#pragma once

#include "base/machine.h"
#include "base/observer.h"
#include "compat/result.h"

namespace rackgauge::compat {

// Leads the test, and sends each row to its servers too. A failure is in the result.
void run_client(const Machine& machine, const DropInPlan& plan, DropInResult& result, Observer& observer);

}  // namespace rackgauge::compat
