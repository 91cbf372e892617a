#pragma once

#include "transport/transport.h"

namespace rackgauge {

// InfiniBand and RoCE, through libibverbs.
Transport verbs_transport();

}  // namespace rackgauge
