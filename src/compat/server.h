#pragma once

#include "base/machine.h"
#include "base/observer.h"
#include "compat/result.h"

namespace rackgauge::compat {

// Serves one test, and takes its rows from the clients. Throws if it fails.
void run_server(const Machine& machine, const DropInPlan& plan, DropInResult& result, Observer& observer);

}  // namespace rackgauge::compat
