// What tcp and udp have alike: the settings of their sockets, and the facts about an end that results record.
#pragma once

#include "transport/transport.h"

namespace rackgauge::ip {

// --source-address and the sizes of the buffers.
std::span<const TransportOption> socket_options();

// Sets the DSCP and the buffers' sizes. Throws if the kernel grants less than was asked for.
void apply_options(const Fd& socket, const TransportOptions& options);
// For Peer::open_stream(): the source address.
SocketSettings stream_settings(const TransportOptions& options);

// Adds the sizes of the socket's buffers, as the options give them. One that is not fixed is "auto".
void add_buffer_sizes(const Fd& socket, bool send_is_fixed, bool receive_is_fixed, LinkFacts& facts);

// An integer option of a socket; 0 if it has none such.
int socket_option(const Fd& socket, int level, int option);
// Returns whether the kernel took it.
bool set_socket_option(const Fd& socket, int level, int option, int value);

// Swaps facts about their connected sockets with the other end, and gives both ends'. `own` are the protocol's.
LinkFacts exchange_facts(const Fd& socket, const LinkFacts& own, Peer& peer);

// For Transport::numa_node: that of the interface that is named, or else of the one that has the address.
std::optional<int> numa_node(const LinkSpec& spec, const std::optional<Address>& control);

}  // namespace rackgauge::ip
