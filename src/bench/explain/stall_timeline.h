// Which stall, if any, each moment of a worker's window belongs to.
#pragma once

#include <numeric>

#include "load/measurement.h"
#include "result/bench/tail.h"

namespace rackgauge {

// Nanoseconds, by cause.
struct CauseTimes {
  double& operator[](Cause cause) { return parts[static_cast<size_t>(cause)]; }
  double operator[](Cause cause) const { return parts[static_cast<size_t>(cause)]; }
  double sum() const { return std::reduce(parts.begin(), parts.end()); }
  Cause largest() const { return static_cast<Cause>(std::ranges::max_element(parts) - parts.begin()); }

  std::array<double, kCauses.size()> parts{};
};

// A gap of a worker, or a silence of the link.
struct BlamedSpan {
  Cause cause;
  unsigned worker;
  Span span;
};

// Each moment of a worker's window, given to at most one cause.
class StallTimeline {
 public:
  // Where stalls overlap, the time goes to an end and not to the link, and otherwise to the longer stall.
  explicit StallTimeline(std::vector<BlamedSpan> stalls);

  // The nanoseconds that each cause has in that time.
  CauseTimes between(Nanos start, Nanos end) const;

  // The stalls in order of time, cut so that none overlap.
  std::span<const BlamedSpan> pieces() const { return pieces_; }

 private:
  CauseTimes until(Nanos time) const;

  std::vector<BlamedSpan> pieces_;
  std::vector<CauseTimes> before_;  // The sums before each piece, and then those of all.
};

// The gaps of a worker that offered load, and of the one that answered it.
struct HostStalls {
  // The silences through which both ends ran for so long that the link must have been holding a message.
  std::vector<Span> holds;
  // A held message can have waited for only one gap at each end, so the other gaps in a hold are left out.
  std::vector<BlamedSpan> gaps;
};

// `service` is how long an operation usually takes.
HostStalls find_host_stalls(unsigned index, const WorkerMeasurement& worker, const Gaps& answering, Nanos service);

}  // namespace rackgauge
