#include "bench/search/answer.h"

#include <algorithm>
#include <cmath>

#include "bench/search/knee.h"

namespace rackgauge {

SweepAnswer answer_of_sweep(std::span<const StepResult> steps, Requirement::Quantity quantity) {
  using Quantity = Requirement::Quantity;
  const auto best_by = [&](auto merit) -> size_t { return std::ranges::max_element(steps, {}, merit) - steps.begin(); };
  const auto lowest_rate = [](const StepResult& step) { return -step.request.rate.value_or(HUGE_VAL); };
  if (quantity == Quantity::kBandwidth || quantity == Quantity::kRate) return {0};
  if (quantity == Quantity::kLoss) {
    return {best_by([&](const StepResult& step) {
      return std::pair(!step.overfilled, step.overfilled ? lowest_rate(step) : step.offered_rate);
    })};
  }
  const Bend bend = find_bend(steps);
  return {bend.last_flat.value_or(best_by(lowest_rate)), bend.knee().has_value()};
}

}  // namespace rackgauge
