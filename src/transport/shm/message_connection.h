#pragma once

#include <memory>

#include "transport/transport.h"

namespace rackgauge::shm {

// echo and send: through slots for one small message at a time, else through rings.
std::unique_ptr<Connection> connect_for_messages(const LinkSpec& spec, Role role, Peer& peer);

}  // namespace rackgauge::shm
