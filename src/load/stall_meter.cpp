#include "load/stall_meter.h"

#include <bit>

namespace rackgauge {
namespace {

// Exponential service times spend 14% of their sum in operations of over five times their median.
constexpr Nanos kUsualTimesOfAStall = 5;
// A deep queue makes the median long, yet completions keep coming. This much silence is then a stall too, unless the
// link is that long, or its operations that large.
constexpr Nanos kStallDespiteAQueue = 100 * kMillisecond;
// A warm-up is there to absorb page faults, address resolution and a first retransmission timeout of 200 ms.
constexpr Nanos kLongestColdStart = 300 * kMillisecond;

}  // namespace

void StallMeter::keep(Nanos silence) {
  const size_t index = std::bit_width(static_cast<uint64_t>(silence / kShortestStall)) - 1;
  Octave& octave = octaves_[std::min(index, octaves_.size() - 1)];
  octave.sum += silence;
  ++octave.count;
  longest_ = std::max(longest_, silence);
}

Nanos StallMeter::shortest_stall(const Distribution& service) const {
  if (service.empty()) return 0;
  const Nanos per_operation = (last_completion_ - start_) / static_cast<Nanos>(service.count());
  const Nanos pace = std::max(static_cast<Nanos>(service.min()), per_operation);
  return std::min(kUsualTimesOfAStall * static_cast<Nanos>(service.percentile(50)),
                  std::max(kUsualTimesOfAStall * pace, kStallDespiteAQueue));
}

Stalls StallMeter::stalls(const Distribution& service, Nanos warmup_silence) const {
  const Nanos shortest = shortest_stall(service);
  Stalls stalls;
  for (const Octave& octave : octaves_) {
    if (octave.count > 0 && octave.sum / octave.count >= shortest) stalls.total += octave.sum;
  }
  if (longest_ >= shortest) stalls.longest = longest_;
  stalls.total = std::max(stalls.total, stalls.longest);
  if (warmup_silence >= std::max(shortest, kLongestColdStart)) stalls.in_warmup = warmup_silence;
  return stalls;
}

}  // namespace rackgauge
