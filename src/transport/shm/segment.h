#pragma once

#include "base/mapping.h"
#include "transport/transport.h"

namespace rackgauge::shm {

// Zeroed memory that both ends have mapped. It has no name in any file system, so the kernel frees it
// when the two are gone, however they end.
Mapping share_segment(size_t bytes, Role role, Peer& peer);

}  // namespace rackgauge::shm
