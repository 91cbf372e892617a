#pragma once

#include <string>

#include "base/fd.h"
#include "base/unix_address.h"

namespace rackgauge::agent {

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
