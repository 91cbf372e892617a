// TCP sockets. All are non-blocking and send without delay.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "base/address.h"
#include "base/fd.h"

namespace rackgauge {

// What a connection needs to have before its handshake.
struct SocketSettings {
  std::string interface;          // If it is not empty, the only one that the connection uses.
  std::optional<Address> source;  // The local address.
  int mss_bytes = 0;  // Above 0, it limits the segments of both directions, since the handshake announces it.
  std::function<void(const Fd& socket)> prepare;  // Sets anything else.
};

// Invalid, with errno set, if the address cannot be listened on.
Fd listen_on(const Address& address);

// Listens on one port at all the addresses; port 0 takes a free one. An address that this host lacks, as one without
// IPv6 does, is passed over if another works. `option` is the flag that chose them, for the error.
std::vector<Fd> listen_on_all(std::span<const Address> addresses, std::string_view option);

// Invalid, with errno set, if no connection could be taken.
Fd accept_from(const Fd& listener);

// Tries the addresses in turn, again and again until the deadline, so that a client may start before its server.
Fd connect_to(std::span<const Address> addresses, Deadline deadline, const SocketSettings& settings = {});

// Returns 0, or why not everything went out: an errno value, ETIMEDOUT at the deadline. `flags` are send()'s.
int send_all(const Fd& socket, std::string_view bytes, Deadline deadline, int flags = 0);

// One descriptor for each of many connections needs more than the usual soft limit of 1,024.
// Returns the limit now in force.
uint64_t raise_open_file_limit();

}  // namespace rackgauge
