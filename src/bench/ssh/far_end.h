// `serve --for-ssh`: the server that an SshServer starts, with the client at its standard input and output.
#pragma once

#include "bench/server/server.h"

namespace rackgauge::ssh {

// The first line of standard input. Throws if none comes in time.
std::string receive_token(Nanos timeout);

// Serves until standard input ends, or until the client leaves a question unanswered for the options' timeout.
void serve_while_client_lives(const Machine& machine, const ServerOptions& options, std::vector<Fd> listeners);

}  // namespace rackgauge::ssh
