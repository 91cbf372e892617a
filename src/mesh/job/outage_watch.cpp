#include "mesh/job/outage_watch.h"

#include "sources/scan.h"

namespace rackgauge::mesh {

void OutageWatch::end_phase(Nanos planned, Nanos stall) {
  // Linux's retransmission timer starts at 200 ms and then doubles, so two timeouts in a row take 600 ms.
  constexpr Nanos kShortestOutage = 500 * kMillisecond;
  const Nanos now = monotonic_ns();
  const std::optional<double> timeouts = read_timeouts();
  const bool timed_out_twice = timeouts && timeouts_ && *timeouts - *timeouts_ >= 2;
  saw_outage_ |= timed_out_twice && std::max(now - phase_start_ - planned, stall) >= kShortestOutage;
  phase_start_ = now;
  timeouts_ = timeouts;
}

std::optional<double> OutageWatch::read_timeouts() const {
  const std::string text = files_.read_proc("net/netstat");
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view names = sources::take_line(rest);
    std::string_view numbers = sources::take_line(rest);
    for (std::string_view name; !(name = sources::take_word(names)).empty();) {
      const std::optional<double> number = sources::take_number(numbers);
      if (name == "TCPTimeouts") return number;
    }
  }
  return std::nullopt;
}

}  // namespace rackgauge::mesh
