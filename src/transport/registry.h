#pragma once

#include <span>

#include "transport/transport.h"

namespace rackgauge {

std::span<const Transport> transports();

}  // namespace rackgauge
