#include "bench/culprits/interrupt_choice.h"

#include <algorithm>

namespace rackgauge {
namespace {

// A kernel ticks up to 1,000 times a second, and our own threads set a few timers.
constexpr double kMostTicksPerSecond = 1100;
// Interrupts that are too short to make a gap, or that come while the worker sleeps or works, make the counts differ.
constexpr double kMostInterruptsPerGap = 50;

// What was counted beyond the ticks and our own workers' wake-ups.
double unusual_count(const InterruptCount& interrupt, double sleeps, Nanos step) {
  const bool is_timer = interrupt.label == "LOC" || interrupt.name.starts_with("arch_timer");
  const bool wakes = interrupt.label == "RES" || interrupt.label == "CAL" || interrupt.label.starts_with("IPI");
  return interrupt.count - (is_timer ? kMostTicksPerSecond * to_seconds(step) : 0) - (is_timer || wakes ? sleeps : 0);
}

}  // namespace

std::string choose_interrupt(const Interruptions& gaps, const CpuInterrupts& interrupts, Nanos step) {
  const auto unusual = [&](const InterruptCount& each) { return unusual_count(each, interrupts.sleeps, step); };
  const auto count = static_cast<double>(gaps.count);
  const InterruptCount* chosen = nullptr;
  for (const InterruptCount& each : interrupts.hard) {
    if (unusual(each) < count / 2 || unusual(each) > kMostInterruptsPerGap * count) continue;
    if (chosen == nullptr || unusual(each) > unusual(*chosen)) chosen = &each;
  }
  if (chosen == nullptr) return {};
  // Most of the work of a device or of another CPU's packets is done in a softirq that follows the interrupt.
  const auto follower = std::ranges::find_if(interrupts.soft, [&](const InterruptCount& soft) {
    return soft.count >= 0.8 * unusual(*chosen) && soft.count <= 1.25 * chosen->count;
  });
  return follower == interrupts.soft.end() ? chosen->name : chosen->name + " with softirq " + follower->name;
}

}  // namespace rackgauge
