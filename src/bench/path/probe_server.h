// The server's side of a connection that probes the path in place of running a load.
#pragma once

#include "bench/control/channel.h"

namespace rackgauge {

// Returns the client's first request if that is for a run. Otherwise it answers probes until the client leaves.
std::optional<control::Configure> answer_probes(control::Channel& channel, const SystemFiles& files);

}  // namespace rackgauge
