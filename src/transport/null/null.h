#pragma once

#include "transport/transport.h"

namespace rackgauge {

// Completes every operation at once and moves nothing: what remains is the cost of the engine.
Transport null_transport();

}  // namespace rackgauge
