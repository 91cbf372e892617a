#pragma once

#include "result/link/line_rate.h"
#include "transport/transport.h"

namespace rackgauge {

// This host's port for a transport: the interface by which `socket` sends, or else port `number` of the adapter
// `device`. With a `number` of 0 that is its first port that is up.
EndPort find_end_port(const Transport& transport, const SystemFiles& files, const Fd& socket, std::string device,
                      uint64_t number);

}  // namespace rackgauge
