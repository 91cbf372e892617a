// Whom a drop-in server serves. It has no token, so its own command line is all that bounds a caller.
#pragma once

#include <string_view>

#include "bench/control/messages.h"
#include "cli/compat/translation.h"

namespace rackgauge::compat {

// Throws if the client asks for another test than the server's, or for more workers or buffers.
void check_request(const Test& server, const control::Configure& request);

// Whether the client's flags differ from the server's in a way that shows in the figures.
bool shapes_load_differently(const Test& server, const Workload& client);

// Whether a connection that began with these bytes is a client of a tool that we replace, and not a stray one.
bool is_original_client(Dialect server, std::string_view opening);

}  // namespace rackgauge::compat
