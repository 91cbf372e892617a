#pragma once

#include <string_view>

#include "base/machine.h"
#include "mesh/fleet.h"

namespace rackgauge::mesh {

// This rank's host, with the adapters that the transport of that name can use.
Node read_node(const Machine& machine, std::string_view transport);

}  // namespace rackgauge::mesh
