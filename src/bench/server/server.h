#pragma once

#include <span>
#include <vector>

#include "base/address.h"
#include "base/fd.h"
#include "bench/server/resources.h"

namespace rackgauge {

// Serves clients, in turn or together, until the hooks end it or it is interrupted; then it throws that.
// `connection`, if it is valid, is one that has been made already.
void serve(const Machine& machine, ServerOptions options, std::vector<Fd> listeners, ServerHooks& hooks,
           Fd connection = {});

// Without hooks.
void serve(const Machine& machine, ServerOptions options, std::vector<Fd> listeners);

}  // namespace rackgauge
