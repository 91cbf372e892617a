// Memory shared by two processes on one host.
#pragma once

#include "base/mapping.h"
#include "transport/transport.h"

namespace rackgauge::shm {

// Zeroed memory that both ends have mapped. It has no name in any file system, so the kernel frees it
// when the two are gone, however they end.
Mapping share_segment(size_t bytes, Role role, Peer& peer);

// write, read and the atomics: the initiator's own CPU accesses the responder's memory.
std::unique_ptr<Connection> connect_for_direct_access(const LinkSpec& spec, Role role, Peer& peer);

}  // namespace rackgauge::shm
