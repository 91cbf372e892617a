// TCP segments of a chosen size.
#pragma once

#include "bench/control/messages.h"

namespace rackgauge {

struct SegmentLimits {
  uint64_t mss_bytes = 0;     // The most payload that the socket now puts in a packet. An ICMP error lowers it.
  uint64_t header_bytes = 0;  // Of IP and TCP, with the timestamp option if it is in use.
};

SegmentLimits segment_limits(const Fd& socket);

// TCP puts no more than half of the receiver's window into a segment, which on loopback is less than fits.
void open_receive_window(const Fd& socket);

// Pads the probe's frame to `bytes`, and sends it so that the kernel joins it to no other.
void send_as_segment(const Fd& socket, control::Probe probe, uint64_t bytes, Deadline deadline);

}  // namespace rackgauge
