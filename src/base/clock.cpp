#include "base/clock.h"

#include "base/text.h"

namespace rackgauge {
namespace {

constexpr Nanos kCalibrationTime = 10 * kMillisecond;

struct Reading {
  uint64_t ticks = 0;
  Nanos time = 0;
};

// Both clocks at one moment: the tightest of several tries, since any one may be interrupted.
Reading read_both_clocks() {
  Reading best;
  Nanos best_width = kNever;
  for (int attempt = 0; attempt < 32; ++attempt) {
    const Nanos before = monotonic_ns();
    finish_earlier_instructions();
    const uint64_t ticks = read_cycle_counter();
    const Nanos width = monotonic_ns() - before;
    if (width < best_width) {
      best_width = width;
      best = {.ticks = ticks, .time = before + width / 2};
    }
  }
  return best;
}

// The kernel drops a counter from this list when it sees it drift or differ between cores.
bool kernel_trusts_cycle_counter(const SystemFiles& files) {
  const std::string list = files.read_sys("devices/system/clocksource/clocksource0/available_clocksource");
  const std::vector<std::string_view> sources = split(list, ' ');
  return std::ranges::find(sources, kCycleCounterName) != sources.end();
}

}  // namespace

Clock Clock::calibrate(const SystemFiles& files) {
  if (!cycle_counter_is_invariant() || !kernel_trusts_cycle_counter(files)) return Clock(0);
  const Reading first = read_both_clocks();
  for (const Deadline end = Deadline::after(kCalibrationTime); !end.expired();) sleep_for(end.remaining());
  const Reading second = read_both_clocks();
  const auto elapsed = static_cast<Uint128>(second.time - first.time);
  return Clock(static_cast<uint64_t>((elapsed << kScaleBits) / (second.ticks - first.ticks)));
}

}  // namespace rackgauge
