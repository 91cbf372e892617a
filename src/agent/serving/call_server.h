#pragma once

#include <sys/types.h>

#include <list>
#include <optional>
#include <span>
#include <string>

#include "agent/serving/loop.h"
#include "base/fd.h"

namespace rackgauge::agent {

struct Reply {
  std::string message;  // If it is empty, the connection is just closed.
  // What follows the message, piece by piece as the client takes it, until this gives nothing.
  std::function<std::optional<std::string>()> more;
};

// A signed 32-bit length in the host's byte order, and that many bytes.
std::string framed(std::string_view message);

// Takes one framed request on each connection, as dynolog does. The listeners must outlive it.
class CallServer {
 public:
  // The caller's user is known only on a Unix socket. If it throws, the connection is closed.
  using Handler = std::function<Reply(std::string_view request, std::optional<uid_t> caller)>;

  CallServer(const Loop& loop, std::span<const Fd> listeners, Handler handler);
  ~CallServer();

 private:
  class Connection;

  void accept_one(const Fd& listener);

  const Loop& loop_;
  Handler handler_;
  std::list<Watch> watches_;
  Watch resume_;
  std::list<Connection> connections_;
};

}  // namespace rackgauge::agent
