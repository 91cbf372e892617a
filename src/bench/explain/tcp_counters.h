#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

namespace rackgauge {

// The packets that the queue discipline of an interface dropped. Only rtnetlink has them: /proc/net/dev leaves them
// out, and TCP does not count as resent what its own host refused to queue.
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

// What the kernel counts for a run's own TCP connections, so that other traffic on the host is left out.
class TcpCounters {
 public:
  // Running totals since the first reading.
  struct Totals {
    std::optional<double> sent;      // Segments with data, resent ones among them.
    std::optional<double> resent;    // All retransmissions.
    std::optional<double> spurious;  // Those that the receiver said it already had (D-SACK).
    std::optional<double> qdisc_drops;
  };

  // The sockets must outlive this, and all lead to one host.
  explicit TcpCounters(const std::vector<int>& sockets);

  Totals read();

 private:
  // The kernel's counters have 32 bits, which a 100 Gbit/s link fills in eight minutes.
  class Unwrapped {
   public:
    double total_at(uint32_t reading);

   private:
    std::optional<uint32_t> last_;
    double total_ = 0;
  };

  struct Socket {
    int fd;
    Unwrapped sent;
    Unwrapped resent;
    Unwrapped spurious;
  };

  std::vector<Socket> sockets_;
  EgressQdisc qdisc_;
  Unwrapped qdisc_drops_;
};

}  // namespace rackgauge
