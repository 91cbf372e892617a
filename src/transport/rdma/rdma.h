// What the transports that are built on an rdma::Adapter declare alike.
#pragma once

#include "transport/transport.h"

namespace rackgauge::rdma {

// Fills in the capabilities and functions that follow from the queue layout, and puts the shared options first.
Transport complete(Transport transport);

}  // namespace rackgauge::rdma
