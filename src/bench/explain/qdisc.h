// The packets that the queue discipline of an interface dropped. Only rtnetlink has them: /proc/net/dev leaves them
// out, and TCP does not count as resent what its own host refused to queue.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace rackgauge {

class EgressQdisc {
 public:
  // Of the interface through which that connected socket sends.
  explicit EgressQdisc(int connection);

  // A running total that wraps. None if the kernel does not tell.
  std::optional<uint32_t> drops() const;

 private:
  std::string ask(std::string_view request) const;

  Fd netlink_;
  std::optional<uint32_t> interface_;
};

// From the kernel's reply to RTM_GETROUTE, and to a dump of RTM_GETQDISC. A root counts its children's drops too.
std::optional<uint32_t> interface_of_route(std::string_view reply);
std::optional<uint32_t> drops_of_root_qdisc(std::string_view reply, uint32_t interface);

}  // namespace rackgauge
