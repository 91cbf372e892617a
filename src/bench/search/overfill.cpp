#include "bench/search/overfill.h"

#include <algorithm>

namespace rackgauge {
namespace {

// Above this load a short stall, or the sender's probing for bandwidth, is enough to fill a queue.
constexpr double kNearCapacity = 0.85;

bool shows_capacity(const StepResult& step) { return !step.is_paced() || !step.kept_up(); }

}  // namespace

void mark_if_overfilled(StepResult& step, std::span<const StepResult> earlier) {
  bool capacity_is_known = shows_capacity(step);
  double most_carried = step.ops_per_s;
  for (const StepResult& other : earlier) {
    if (other.request.size != step.request.size) continue;
    capacity_is_known |= shows_capacity(other);
    most_carried = std::max(most_carried, other.ops_per_s);
  }
  step.overfilled =
      !step.is_paced() || (capacity_is_known && step.offered_rate * step.threads > kNearCapacity * most_carried);
  if (step.overfilled) std::erase(step.flags, Flag::kLossy);
}

}  // namespace rackgauge
