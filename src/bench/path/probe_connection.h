#pragma once

#include "bench/control/channel.h"
#include "bench/path/segments.h"
#include "bench/plan.h"
#include "result/link/line_rate.h"

namespace rackgauge {

// A connection to the plan's server, with the path and the segment size that TCP's data would have. Every call throws
// if the server has gone, or takes more than `timeout` over a small message.
class ProbeConnection {
 public:
  ProbeConnection(const Plan& plan, Nanos timeout);

  // Sends packets with that much payload in one direction, and small ones in the other. After false the connection is
  // of no further use, since TCP goes on resending them.
  bool passes(RunEnd from, uint64_t payload_bytes, Nanos patience);
  // The most payload that the end now puts in a packet.
  uint64_t mss_bytes(RunEnd from);
  uint64_t header_bytes() const { return segment_limits(channel_.socket()).header_bytes; }
  // Of a small message.
  Nanos round_trip() const { return round_trip_; }

  // The adapters are those that `path.facts` names.
  BothEnds<EndPort> ports(const LinkPath& path, const SystemFiles& files);

 private:
  void await_small_probe();

  const Plan& plan_;
  control::Channel channel_;
  uint64_t probes_ = 0;
  uint64_t server_mss_bytes_ = 0;
  Nanos round_trip_ = kNever;
};

}  // namespace rackgauge
