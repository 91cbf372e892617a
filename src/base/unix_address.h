#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string_view>

namespace rackgauge {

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

}  // namespace rackgauge
