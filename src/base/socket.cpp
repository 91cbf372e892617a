#include "base/socket.h"

#include <fmt/core.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

#include <cerrno>

#include "base/error.h"
#include "base/wait.h"

namespace rackgauge {
namespace {

constexpr Nanos kRetryPause = 20 * kMillisecond;
constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

void set_option(const Fd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

Fd open_socket(const Address& address) {
  Fd fd(socket(address.family(), SOCK_STREAM | kSocketFlags, 0));
  if (!fd.valid()) return fd;
  // Accepted sockets inherit both. Reuse lets a server start on a port that earlier connections linger on.
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  return fd;
}

void apply_settings(const SocketSettings& settings, const Fd& socket) {
  const auto& [interface, source, mss_bytes, prepare] = settings;
  if (!interface.empty() &&
      setsockopt(socket.get(), SOL_SOCKET, SO_BINDTODEVICE, interface.c_str(), interface.size()) != 0) {
    throw errno_error(fmt::format("cannot send through interface '{}'", interface), "'ip link' lists the interfaces");
  }
  if (source && bind(socket.get(), source->get(), source->length()) != 0)
    throw errno_error("cannot send from " + source->host(),
                      "give an address of this host, of the same IP version as the peer's");
  if (mss_bytes > 0) set_option(socket, IPPROTO_TCP, TCP_MAXSEG, mss_bytes);
  if (prepare) prepare(socket);
}

// Returns 0 or an errno value.
int finish_connecting(const Fd& socket, const Address& address, Deadline deadline) {
  if (connect(socket.get(), address.get(), address.length()) != 0 && errno != EINPROGRESS) return errno;
  if (!wait_writable(socket.get(), deadline)) return ETIMEDOUT;
  int error = 0;
  socklen_t length = sizeof error;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &length);
  // TCP lets a socket connect to itself when the kernel picks the unused port that it is calling.
  const bool to_itself = Address::local_end_of(socket.get()).to_string() == address.to_string();
  return error == 0 && to_itself ? ECONNREFUSED : error;
}

}  // namespace

Fd listen_on(const Address& address) {
  Fd fd = open_socket(address);
  if (!fd.valid()) return fd;
  if (address.family() == AF_INET6) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(fd.get(), address.get(), address.length()) != 0 || listen(fd.get(), SOMAXCONN) != 0) return {};
  return fd;
}

std::vector<Fd> listen_on_all(std::span<const Address> addresses, std::string_view option) {
  std::vector<Fd> listeners;
  uint16_t port = addresses.empty() ? 0 : addresses.front().port();
  for (const Address& address : addresses) {
    Fd listener = listen_on(address.with_port(port));
    // "::" means every address, also on a host without IPv6.
    if (!listener.valid() && errno == EAFNOSUPPORT && address.host() == "::")
      listener = listen_on(Address::resolve("0.0.0.0", port, Deadline::after(kSecond)).front());
    if (listener.valid()) {
      port = Address::local_end_of(listener.get()).port();
      listeners.push_back(std::move(listener));
      continue;
    }
    const bool host_lacks_it = errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL;
    if (host_lacks_it && (!listeners.empty() || &address != &addresses.back())) continue;
    throw errno_error("cannot listen on " + address.with_port(port).to_string(),
                      host_lacks_it ? fmt::format("give {} an address of this host", option) : "choose another port");
  }
  return listeners;
}

Fd accept_from(const Fd& listener) { return Fd(accept4(listener.get(), nullptr, nullptr, kSocketFlags)); }

Fd connect_to(std::span<const Address> addresses, Deadline deadline, const SocketSettings& settings) {
  // An address that swallows packets must leave time for the others.
  const Nanos time_per_address = deadline.remaining() / static_cast<Nanos>(addresses.size());
  int error = 0;
  do {
    for (const Address& address : addresses) {
      Fd fd = open_socket(address);
      if (!fd.valid() && errno != EAFNOSUPPORT) throw errno_error("cannot open a socket");
      if (fd.valid()) apply_settings(settings, fd);
      const int latest =
          fd.valid() ? finish_connecting(fd, address, deadline.or_sooner(Deadline::after(time_per_address))) : errno;
      if (latest == 0) return fd;
      // A firewall sends only so many rejections a second, so a retry that times out says less than the first try.
      if (&address == &addresses.back() && (error == 0 || latest != ETIMEDOUT)) error = latest;
    }
    wait_until(deadline.or_sooner(Deadline::after(kRetryPause)));
  } while (!deadline.expired());
  throw Error("no connection in time: " + errno_text(error), {},
              error == ETIMEDOUT ? ErrorCode::kTimeout : ErrorCode::kUnreachable);
}

int send_all(const Fd& socket, std::string_view bytes, Deadline deadline, int flags) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | flags);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EAGAIN) {
      return errno;
    } else if (!wait_writable(socket.get(), deadline)) {
      return ETIMEDOUT;
    }
  }
  return 0;
}

uint64_t raise_open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{.rlim_cur = limit.rlim_max, .rlim_max = limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace rackgauge
