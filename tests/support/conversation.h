#pragma once

#include <sys/socket.h>

#include <array>
#include <string_view>

#include "base/fd.h"
#include "support/require.h"

namespace rackgauge {

// A pair of sockets. The peer has said `bytes`, and no more will come.
struct Conversation {
  explicit Conversation(std::string_view bytes) {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "sockets can be made");
    ours = Fd(ends[0]);
    peers = Fd(ends[1]);
    require(send(peers.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes), "the input fits a socket");
    shutdown(peers.get(), SHUT_WR);
  }

  Fd ours;
  Fd peers;
};

}  // namespace rackgauge
