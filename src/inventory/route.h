// What the kernel's routing says of a connection, through rtnetlink.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace rackgauge::inventory {

// From the kernel's reply to RTM_GETROUTE, and to a dump of RTM_GETQDISC. A root counts its children's drops too.
std::optional<uint32_t> interface_of_route(std::string_view reply);
std::optional<uint32_t> drops_of_root_qdisc(std::string_view reply, uint32_t interface);

// The interface through which a connected socket sends.
class Route {
 public:
  explicit Route(int socket);

  // Empty if the kernel does not say.
  std::string interface() const;
  std::optional<uint64_t> mtu_bytes() const;
  // None if the driver reports none, as that of loopback does.
  std::optional<uint64_t> bits_per_s() const;
  // The packets that the interface's queue discipline has dropped. /proc/net/dev leaves them out.
  std::optional<uint32_t> qdisc_drops() const;

 private:
  Fd netlink_;
  std::optional<uint32_t> index_;
};

}  // namespace rackgauge::inventory
