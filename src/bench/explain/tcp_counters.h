#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "inventory/route.h"

namespace rackgauge {

// What the kernel counts for a run's own TCP connections, so that other traffic on the host is left out.
class TcpCounters {
 public:
  // Running totals since the first reading.
  struct Totals {
    std::optional<double> sent;      // Segments with data, resent ones among them.
    std::optional<double> resent;    // All retransmissions.
    std::optional<double> spurious;  // Those that the receiver said it already had (D-SACK).
    // What the interface's queue discipline dropped. TCP does not count as resent what its own host refused to queue.
    std::optional<double> qdisc_drops;
  };

  // The sockets must outlive this, and all lead to one host.
  explicit TcpCounters(const std::vector<int>& sockets);

  Totals read();
  // All but `qdisc_drops`, which takes ten times as long.
  Totals read_sockets();

 private:
  // The kernel's counters have 32 bits, which a 100 Gbit/s link fills in eight minutes.
  struct Unwrapped {
    double total_at(uint32_t reading) { return total += reading - std::exchange(last, reading).value_or(reading); }

    std::optional<uint32_t> last;
    double total = 0;
  };

  struct Socket {
    int fd;
    Unwrapped sent;
    Unwrapped resent;
    Unwrapped spurious;
  };

  std::vector<Socket> sockets_;
  inventory::Route route_;
  Unwrapped qdisc_drops_;
};

}  // namespace rackgauge
