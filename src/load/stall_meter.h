// Measures for how long a worker had work outstanding and nothing completed. An unpaced worker sends nothing during a
// stall, so its percentiles hardly show one, however much of the window it took.
#pragma once

#include "stats/distribution.h"
#include "stats/stalls.h"

namespace rackgauge {

class StallMeter {
 public:
  void begin(Nanos start) { start_ = last_completion_ = start; }

  // An operation that had been due since `due` completed, or was given up, at `now`.
  void note(Nanos due, Nanos now) {
    const Nanos silence = now - std::max(std::exchange(last_completion_, now), due);
    if (silence >= kShortestStall) [[unlikely]]
      keep(silence);
  }

  Nanos longest_silence() const { return longest_; }

  // The silences that the link's own pace, as the `service` times of the warm-up and the window show it,
  // does not explain.
  Stalls stalls(const Distribution& service, Nanos warmup_silence) const;

 private:
  static constexpr Nanos kShortestStall = 10 * kMillisecond;

  // Silences within a factor of two of each other. Which of them are stalls is known only after the window.
  struct Octave {
    Nanos sum = 0;
    Nanos count = 0;
  };

  [[gnu::cold]] void keep(Nanos silence);
  Nanos shortest_stall(const Distribution& service) const;

  Nanos start_ = 0;
  Nanos last_completion_ = 0;
  Nanos longest_ = 0;
  std::array<Octave, 16> octaves_{};
};

}  // namespace rackgauge
