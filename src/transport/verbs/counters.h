#pragma once

#include "transport/transport.h"

namespace rackgauge::verbs {

// What RDMA drivers count of congestion, retransmissions and drops.
DeviceCounters counters();

}  // namespace rackgauge::verbs
