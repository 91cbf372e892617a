#include "bench/culprits/interrupt_choice.h"

#include <fmt/format.h>

#include <numeric>

namespace rackgauge {
namespace {

constexpr size_t kFewestInterruptGaps = 20;
constexpr size_t kMostCandidates = 3;
// Gaps are alike within this factor of the typical one.
constexpr Nanos kAlike = 4;
// A handler this long makes a gap nearly every time. Many shorter ones pass unnoticed within a worker's turn.
constexpr Nanos kUnmissableInterrupt = 50 * kMicrosecond;
constexpr double kMostInterruptsPerLongGap = 4;
constexpr double kMostInterruptsPerShortGap = 50;
// Most interrupts find a sleeping worker asleep.
constexpr double kMostInterruptsPerGapOfASleeper = 12;

double unusual_count(const InterruptCount& interrupt, const CpuInterrupts& all) {
  if (interrupt.label == "LOC" || interrupt.name.starts_with("arch_timer")) return interrupt.count - all.usual_timers;
  const bool wakes = interrupt.label == "RES" || interrupt.label == "CAL" || interrupt.label.starts_with("IPI");
  return interrupt.count - (wakes ? all.wake_ups : 0);
}

// The length at which half of the time is reached, leaving out the few longest. `lengths` are falling.
Nanos typical_length(std::span<const Nanos> lengths) {
  lengths = lengths.subspan(kFewestInterruptGaps / 2);
  Nanos rest = std::reduce(lengths.begin(), lengths.end()) / 2;
  for (const Nanos length : lengths) {
    rest -= length;
    if (rest <= 0) return length;
  }
  return 0;
}

// Most of the work for a device, or for another CPU's packets, is done in a softirq that follows the interrupt.
std::string name_with_softirq(const InterruptCount& hard, const CpuInterrupts& all) {
  const auto follower = std::ranges::find_if(all.soft, [&](const InterruptCount& soft) {
    return soft.count >= 0.8 * hard.count && soft.count <= 1.25 * hard.count;
  });
  return follower == all.soft.end() ? hard.name : hard.name + " with softirq " + follower->name;
}

// Names each that came about as often as the gaps, since counts cannot choose among them. Empty if none or many did.
std::string interrupt_of(double gaps, Nanos typical, const CpuInterrupts& all) {
  const double most_per_gap = typical < kUnmissableInterrupt ? kMostInterruptsPerShortGap
                              : all.wake_ups > gaps          ? kMostInterruptsPerGapOfASleeper
                                                             : kMostInterruptsPerLongGap;
  std::vector<std::string> names;
  // One that came often enough for all the gaps rules out those that can have made only some of them.
  for (const double least_per_gap : {0.9, 0.5}) {
    for (const InterruptCount& each : all.hard) {
      const double per_gap = unusual_count(each, all) / gaps;
      if (per_gap >= least_per_gap && per_gap <= most_per_gap) names.push_back(name_with_softirq(each, all));
    }
    if (!names.empty()) break;
  }
  return names.size() <= kMostCandidates ? fmt::to_string(fmt::join(names, " or ")) : "";
}

}  // namespace

std::optional<BlamedInterrupt> choose_interrupt(std::vector<Nanos> lengths, const Gaps& gaps, Nanos step, Nanos steal,
                                                const std::function<CpuInterrupts()>& count) {
  if (lengths.size() < kFewestInterruptGaps) return std::nullopt;
  std::ranges::sort(lengths, std::greater());
  const Nanos typical = typical_length(lengths);
  BlamedInterrupt blamed{.shortest = typical / kAlike, .longest = typical * kAlike};
  std::erase_if(lengths, [&](Nanos length) { return length < blamed.shortest || length > blamed.longest; });
  SpanTotals alike{lengths.size(), std::reduce(lengths.begin(), lengths.end())};
  // If they are most of the gaps that were kept, they went on among the shorter ones that were left out.
  if (2 * lengths.size() > gaps.spans.size() && gaps.floor >= blamed.shortest) {
    blamed.left_out = gaps.left_out.time;
    alike = {alike.count + gaps.left_out.count, alike.time + gaps.left_out.time};
  }
  if (alike.count < kFewestInterruptGaps || alike.time < step / 100 || alike.time < 2 * steal) return std::nullopt;
  blamed.name = interrupt_of(static_cast<double>(alike.count), typical, count());
  return blamed.name.empty() ? std::nullopt : std::optional(blamed);
}

}  // namespace rackgauge
