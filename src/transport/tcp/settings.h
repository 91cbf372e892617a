// The options of tcp, and a connection that has them.
#pragma once

#include "transport/transport.h"

namespace rackgauge::tcp {

std::span<const TransportOption> options();

// Throws if this host cannot do as an option asks.
Fd open_connection(const TransportOptions& options, Peer& peer);
// The settings that the connection really has.
LinkFacts describe_connection(const Fd& socket, const TransportOptions& options);

}  // namespace rackgauge::tcp
