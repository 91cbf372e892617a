#include "base/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <net/if.h>
#include <netdb.h>

#include <array>
#include <cstring>
#include <memory>
#include <thread>

#include "base/error.h"
#include "base/text.h"
#include "base/wait.h"

namespace rackgauge {
namespace {

// getaddrinfo has no deadline, so it runs on a thread that may outlive the wait and then frees this.
struct Lookup {
  Event done;
  int status = 0;
  std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> list{nullptr, freeaddrinfo};

  void run(const std::string& host, int flags) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    hints.ai_flags = flags;
    addrinfo* found = nullptr;
    status = getaddrinfo(host.c_str(), nullptr, &hints, &found);
    list.reset(found);
  }
};

std::shared_ptr<Lookup> look_up(const std::string& host, Deadline deadline) {
  auto lookup = std::make_shared<Lookup>();
  lookup->run(host, AI_NUMERICHOST);
  if (lookup->status == 0) return lookup;

  std::thread resolver([lookup, host] {
    lookup->run(host, 0);
    // /etc/hosts does not know a name by the final dot that DNS gives it.
    if (lookup->status != 0 && host.ends_with('.')) lookup->run(host.substr(0, host.size() - 1), 0);
    lookup->done.set();
  });
  resolver.detach();
  const std::string hint = "check the spelling, or give an IP address";
  if (!wait_readable(lookup->done.fd(), deadline)) {
    throw Error(fmt::format("the name service did not answer for '{}' in time", host), hint);
  }
  if (lookup->status != 0) {
    throw Error(fmt::format("cannot resolve '{}': {}", host, gai_strerror(lookup->status)), hint);
  }
  return lookup;
}

}  // namespace

void check_zone(const std::string& host) {
  const size_t mark = host.find('%');
  const std::string bare = host.substr(0, mark);
  in6_addr address{};
  if (inet_pton(AF_INET6, bare.c_str(), &address) != 1 || !IN6_IS_ADDR_LINKLOCAL(&address)) return;
  const std::string zone = mark == std::string::npos ? "" : host.substr(mark + 1);
  const std::string hint = fmt::format(
      "write it like {0}%eth0, or with a port [{0}%eth0]:18601; 'ip link' lists this host's interfaces", bare);
  if (zone.empty())
    throw usage_error(fmt::format("{} is link-local, so it needs a zone: the interface that reaches it", bare), hint);
  std::array<char, IF_NAMESIZE> name{};
  if (if_nametoindex(zone.c_str()) == 0 &&
      if_indextoname(parse_number<unsigned>(zone).value_or(0), name.data()) == nullptr)
    throw usage_error(fmt::format("the zone of {}, '{}', is not an interface of this host", bare, zone), hint);
}

std::vector<Address> Address::resolve(const std::string& host, uint16_t port, Deadline deadline) {
  check_zone(host);
  const std::shared_ptr<Lookup> lookup = look_up(host, deadline);
  std::vector<Address> addresses;
  for (const addrinfo* entry = lookup->list.get(); entry != nullptr; entry = entry->ai_next) {
    Address address;
    std::memcpy(&address.storage_, entry->ai_addr, entry->ai_addrlen);
    address.length_ = entry->ai_addrlen;
    addresses.push_back(address.with_port(port));
  }
  return addresses;
}

Address Address::local_end_of(int socket) {
  Address address;
  getsockname(socket, reinterpret_cast<sockaddr*>(&address.storage_), &address.length_);
  return address;
}

Address Address::remote_end_of(int socket) {
  Address address;
  getpeername(socket, reinterpret_cast<sockaddr*>(&address.storage_), &address.length_);
  return address;
}

// Both families keep the port at one offset.
static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));

uint16_t Address::port() const { return ntohs(reinterpret_cast<const sockaddr_in&>(storage_).sin_port); }

Address Address::with_port(uint16_t port) const {
  Address address = *this;
  reinterpret_cast<sockaddr_in&>(address.storage_).sin_port = htons(port);
  return address;
}

bool Address::is_loopback() const {
  const in6_addr address = as_ipv6();
  return is_ipv4() ? address.s6_addr[12] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&address);
}

bool Address::is_ipv4() const {
  const in6_addr address = as_ipv6();
  return IN6_IS_ADDR_V4MAPPED(&address);
}

in6_addr Address::as_ipv6() const {
  if (family() != AF_INET) return reinterpret_cast<const sockaddr_in6&>(storage_).sin6_addr;
  in6_addr mapped{};
  mapped.s6_addr16[5] = 0xffff;
  mapped.s6_addr32[3] = reinterpret_cast<const sockaddr_in&>(storage_).sin_addr.s_addr;
  return mapped;
}

std::string Address::host() const {
  std::array<char, NI_MAXHOST> host{};
  if (getnameinfo(get(), length_, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return "an unknown address";
  }
  return host.data();
}

std::string Address::to_string() const { return join_host_port(host(), port()); }

std::string join_host_port(const std::string& host, uint16_t port) {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

}  // namespace rackgauge
