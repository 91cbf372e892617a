#include "bench/explain/tcp_counters.h"

#include <linux/tcp.h>
#include <netinet/in.h>

#include <cstddef>

namespace rackgauge {

TcpCounters::TcpCounters(const std::vector<int>& sockets) : route_(sockets.front()) {
  for (const int fd : sockets) sockets_.push_back({fd});
}

TcpCounters::Totals TcpCounters::read_sockets() {
  Totals totals{0, 0, 0};
  for (Socket& socket : sockets_) {
    tcp_info info{};
    socklen_t length = sizeof info;
    // A kernel fills in only the fields that it has. The last field that is read here came with Linux 4.19.
    if (getsockopt(socket.fd, IPPROTO_TCP, TCP_INFO, &info, &length) != 0 ||
        length <= offsetof(tcp_info, tcpi_dsack_dups)) {
      totals = {};
      break;
    }
    *totals.sent += socket.sent.total_at(info.tcpi_data_segs_out);
    *totals.resent += socket.resent.total_at(info.tcpi_total_retrans);
    *totals.spurious += socket.spurious.total_at(info.tcpi_dsack_dups);
  }
  return totals;
}

TcpCounters::Totals TcpCounters::read() {
  Totals totals = read_sockets();
  if (const std::optional<uint32_t> drops = route_.qdisc_drops()) totals.qdisc_drops = qdisc_drops_.total_at(*drops);
  return totals;
}

}  // namespace rackgauge
