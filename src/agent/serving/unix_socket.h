#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string>

#include "base/fd.h"

namespace rackgauge::agent {

struct UnixAddress {
  UnixAddress() = default;
  // An abstract name starts with NUL. Throws if the name is too long.
  explicit UnixAddress(std::string_view name);

  // A path without its terminator, or all of an abstract name.
  std::string_view name() const;
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&address); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address{};
  socklen_t length = sizeof address;
};

// A non-blocking socket. Throws if none can be had.
Fd unix_socket(int type);

// A socket that any user may reach. It takes the place of a dead one, and its file goes with it.
class BoundSocket {
 public:
  BoundSocket(const std::string& name, int type);
  BoundSocket(const BoundSocket&) = delete;
  BoundSocket& operator=(const BoundSocket&) = delete;
  ~BoundSocket();

  const Fd& fd() const { return fd_; }

 private:
  std::string name_;
  Fd fd_;
};

}  // namespace rackgauge::agent
