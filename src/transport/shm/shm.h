#pragma once

#include "transport/transport.h"

namespace rackgauge {

// Memory shared by two processes on one host.
Transport shm_transport();

}  // namespace rackgauge
