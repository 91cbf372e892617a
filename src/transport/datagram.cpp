#include "transport/datagram.h"

namespace rackgauge {

std::span<const TransportOption> loss_options() {
  static constexpr TransportOption kLossTimeout{
      "loss-timeout", "TIME", "Count a datagram as lost this long after a later one was answered (200ms)", 1, kHour};
  return {&kLossTimeout, 1};
}

Nanos loss_timeout_of(const TransportOptions& options) {
  return static_cast<Nanos>(options.number("loss-timeout").value_or(200 * kMillisecond));
}

}  // namespace rackgauge
