#pragma once

#include "transport/transport.h"

namespace rackgauge {

// UnifiedBus, through liburma.
Transport urma_transport();

}  // namespace rackgauge
