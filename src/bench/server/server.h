#pragma once

#include <span>
#include <vector>

#include "base/address.h"
#include "base/fd.h"
#include "bench/server/resources.h"

namespace rackgauge {

// Serves clients, in turn or together, until interrupted; then throws that. For a single test it returns when that
// is done, or throws why it failed. `caller` is a connection that has already been made, if it is valid.
void serve(const Machine& machine, ServerOptions options, std::vector<Fd> listeners, Fd caller = {});

}  // namespace rackgauge
