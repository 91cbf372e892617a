#include "result/bench/knee.h"

namespace rackgauge {
namespace {

// Falling 1% short all along makes the median wait 0.5% of the window. A stall just before the window
// closes also leaves operations unsent, but hardly moves the median.
constexpr double kLastingBacklog = 0.0025;
// A knee that is known to within this factor stands, whatever happened between its bounds.
constexpr double kCloseBounds = 1.1;

double lowest_median(std::span<const StepResult> steps) {
  auto lowest = static_cast<double>(kNever);
  for (const StepResult& step : steps) {
    if (step.is_paced()) lowest = std::min(lowest, step.response().p50.value_or(lowest));
  }
  return lowest;
}

bool is_bent(const StepResult& step, double floor) {
  const std::optional<double> median = step.response().p50;
  if (!median) return !step.kept_up();
  if (*median > kKneeFactor * floor) return true;
  if (step.kept_up()) return false;
  // Where every step falls short, the floor is itself a backlog.
  const std::optional<double> quickest = step.service().min;
  return !quickest || *median - std::min(floor, *quickest) > kLastingBacklog * static_cast<double>(step.window);
}

}  // namespace

Bend find_bend(std::span<const StepResult> steps) {
  const double floor = lowest_median(steps);
  Bend bend;
  const auto rate_at = [&](size_t index) { return steps[index].offered_rate; };
  for (size_t index = 0; index < steps.size(); ++index) {
    if (!steps[index].is_paced() || !steps[index].kept_up() || is_bent(steps[index], floor)) continue;
    if (!bend.last_flat || rate_at(index) > rate_at(*bend.last_flat)) bend.last_flat = index;
  }
  for (size_t index = 0; index < steps.size(); ++index) {
    if (!steps[index].is_paced() || !is_bent(steps[index], floor)) continue;
    if (bend.last_flat && rate_at(index) <= rate_at(*bend.last_flat)) continue;
    std::optional<size_t>& first = steps[index].was_disturbed() ? bend.first_doubtful : bend.first_bent;
    if (!first || rate_at(index) < rate_at(*first)) first = index;
  }
  if (bend.first_bent && bend.first_doubtful) {
    const bool is_close = bend.last_flat && rate_at(*bend.first_bent) <= kCloseBounds * rate_at(*bend.last_flat);
    if (is_close || rate_at(*bend.first_doubtful) >= rate_at(*bend.first_bent)) bend.first_doubtful.reset();
  }
  return bend;
}

SweepAnswer answer_of_sweep(std::span<const StepResult> steps, Requirement::Quantity quantity) {
  using Quantity = Requirement::Quantity;
  const auto best_by = [&](auto merit) -> size_t { return std::ranges::max_element(steps, {}, merit) - steps.begin(); };
  const auto lowest_rate = [](const StepResult& step) { return -step.target_ops_per_s.value_or(HUGE_VAL); };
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
