#include "agent/serving/unix_socket.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/safe_text.h"

namespace rackgauge::agent {
namespace {

bool is_dead_socket(const std::string& path, int type) {
  struct stat status {};
  const UnixAddress address(path);
  const Fd probe = unix_socket(type);
  return lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) &&
         connect(probe.get(), address.get(), address.length) != 0 && errno == ECONNREFUSED;
}

}  // namespace

Fd unix_socket(int type) {
  Fd fd(socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd.valid()) throw errno_error("cannot make a socket");
  return fd;
}

BoundSocket::BoundSocket(const std::string& name, int type) : name_(name), fd_(unix_socket(type)) {
  const UnixAddress address(name);
  const bool is_file = name.front() != '\0';
  if (is_file && is_dead_socket(name, type)) unlink(name.c_str());
  // The mode is set through the umask, since a symbolic link could lead a later chmod to another file.
  const mode_t usual_mask = umask(S_IXUSR | S_IXGRP | S_IXOTH);
  const int code = bind(fd_.get(), address.get(), address.length) == 0 ? 0 : errno;
  umask(usual_mask);
  if (code != 0 || (type == SOCK_STREAM && listen(fd_.get(), SOMAXCONN) != 0)) {
    throw Error(fmt::format("cannot listen on {}: {}",
                            is_file ? terminal_text(name) : '@' + std::string(name.c_str() + 1), errno_text(code)),
                code == EADDRINUSE ? "stop the program that uses this socket, or choose another path"
                                   : "choose a directory that exists and is writable");
  }
}

BoundSocket::~BoundSocket() {
  if (name_.front() != '\0') unlink(name_.c_str());
}

}  // namespace rackgauge::agent
