#pragma once

#include <optional>
#include <vector>

#include "bench/explain/qdisc.h"

namespace rackgauge {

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
