// The two ends of a step over UDP. A datagram starts with its number, as a little-endian 32-bit word.
#pragma once

#include "transport/datagram.h"
#include "transport/udp/reports.h"
#include "transport/udp/socket.h"

namespace rackgauge::udp {

inline constexpr uint64_t kNumberBytes = sizeof(uint32_t);

// One end of a connection, across its steps.
struct Channel {
  Channel(const LinkSpec& link_spec, Role role, Peer& peer);

  const LinkSpec spec;
  const Fd stream;
  DatagramSocket socket;
  ReportWriter reports_out;
  ReportReader reports_in;
  std::unique_ptr<memory::Buffer> outgoing;  // Only at the initiator.
  DatagramNumbers numbers{32};
  uint64_t answered_in_order = 0;  // Since the last gap.
};

std::unique_ptr<Initiator> make_initiator(Channel& channel, uint64_t size);
std::unique_ptr<Responder> make_responder(Channel& channel, uint64_t size);

}  // namespace rackgauge::udp
