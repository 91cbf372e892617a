#pragma once

#include "transport/transport.h"

namespace rackgauge {

// One TCP connection per worker, over IPv4 or IPv6. The peer's worker carries out one-sided operations.
Transport tcp_transport();

}  // namespace rackgauge
