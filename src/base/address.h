#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <string>
#include <vector>

#include "base/time.h"

namespace rackgauge {

// An IPv4 or IPv6 address with a port.
class Address {
 public:
  // At least one address, or an error.
  static std::vector<Address> resolve(const std::string& host, uint16_t port, Deadline deadline);
  static Address local_end_of(int socket);
  static Address remote_end_of(int socket);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t length() const { return length_; }
  int family() const { return storage_.ss_family; }
  uint16_t port() const;
  Address with_port(uint16_t port) const;
  bool is_loopback() const;
  // Also true of an IPv4-mapped address, which an IPv6 socket has with an IPv4 peer.
  bool is_ipv4() const;
  // The IP address alone; IPv4 is mapped into IPv6, as in a RoCE GID.
  in6_addr as_ipv6() const;
  std::string host() const;

  // "192.0.2.1:18600" or "[2001:db8::1]:18600".
  std::string to_string() const;

 private:
  Address() = default;

  sockaddr_storage storage_{};
  socklen_t length_ = sizeof storage_;
};

// Throws a usage error for a link-local IPv6 address that does not name an interface of this host after a '%'.
void check_zone(const std::string& host);

// "host:port", with brackets round an IPv6 address.
std::string join_host_port(const std::string& host, uint16_t port);

}  // namespace rackgauge
