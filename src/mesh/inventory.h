#pragma once

#include "base/machine.h"
#include "mesh/node.h"
#include "transport/transport.h"

namespace rackgauge::mesh {

// This rank's host, with the adapters that the transport can use.
Node read_node(const Machine& machine, const Transport& transport);

}  // namespace rackgauge::mesh
