#include "bench/path/segments.h"

#include <linux/tcp.h>

#include "base/socket.h"
#include "bench/control/channel.h"

namespace rackgauge {

SegmentLimits segment_limits(const Fd& socket) {
  constexpr uint64_t kIpv4 = 20;
  constexpr uint64_t kIpv6 = 40;
  constexpr uint64_t kTcp = 20;
  constexpr uint64_t kTimestamps = 12;
  tcp_info info{};
  socklen_t length = sizeof info;
  if (getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &length) != 0)
    throw errno_error("cannot read the connection's segment size");
  const bool is_ipv4 = Address::local_end_of(socket.get()).is_ipv4();
  return {info.tcpi_snd_mss,
          (is_ipv4 ? kIpv4 : kIpv6) + kTcp + ((info.tcpi_options & TCPI_OPT_TIMESTAMPS) != 0 ? kTimestamps : 0)};
}

void open_receive_window(const Fd& socket) {
  constexpr int kWindowBytes = 256 * kKiB;
  setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &kWindowBytes, sizeof kWindowBytes);
  setsockopt(socket.get(), IPPROTO_TCP, TCP_WINDOW_CLAMP, &kWindowBytes, sizeof kWindowBytes);
}

void send_as_segment(const Fd& socket, control::Probe probe, uint64_t bytes, Deadline deadline) {
  probe.padding.assign(bytes - std::min<uint64_t>(bytes, control::to_frame(probe).size()), '.');
  if (const int error = send_all(socket, control::to_frame(probe), deadline, MSG_EOR); error != 0) {
    throw Error("cannot send a probe: " + errno_text(error), "check that the other end is still running",
                network_error_code(error));
  }
}

}  // namespace rackgauge
