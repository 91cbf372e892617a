#pragma once

#include <memory>

#include "transport/transport.h"

namespace rackgauge::shm {

// write, read and the atomics: the initiator's own CPU accesses the responder's memory.
std::unique_ptr<Connection> connect_for_direct_access(const LinkSpec& spec, Role role, Peer& peer);

}  // namespace rackgauge::shm
