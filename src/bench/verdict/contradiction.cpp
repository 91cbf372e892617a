#include "bench/verdict/contradiction.h"

#include <algorithm>

namespace rackgauge {
namespace {

// A step that fell this far short carried all that the link could. A smaller shortfall may be one late moment.
constexpr double kClearOverload = 0.2;
constexpr double kShareOfPacedBest = 0.8;
// On the fastest links, keeping a schedule costs much of the rate.
constexpr double kShareOfUnpacedBest = 0.5;

std::string fall_in_capacity(std::span<const StepResult> steps, const Requirement& limit) {
  double expected = 0;
  for (const StepResult& step : steps)
    expected = std::max(expected, step.ops_per_s() * (step.request.rate ? kShareOfPacedBest : kShareOfUnpacedBest));
  for (const StepResult& step : steps) {
    const bool was_held_back = step.was_disturbed() || step.had_outage() || step.has(Flag::kGeneratorBound);
    if (step.shortfall > kClearOverload && !was_held_back && step.ops_per_s() < expected && limit.missed_by(step))
      return "the link's capacity changed, and under another overload " + limit.describe(step);
  }
  return {};
}

// The steps are taken together, so that one burst after a stall of the sender does not count for much.
std::string loss_below_capacity(std::span<const StepResult> steps, const Requirement& limit) {
  StepResult all;
  for (const auto end : {&StepResult::client, &StepResult::server}) {
    Loss sum;
    for (const StepResult& step : steps) {
      const Loss own = step.overfilled ? Loss() : (step.*end).loss.value_or(Loss());
      sum = {sum.sent + own.sent, sum.lost + own.lost};
    }
    (all.*end).loss = sum;
  }
  return all.lost_packets() && limit.missed_by(all) ? "over all the steps below capacity, " + limit.describe(all) : "";
}

}  // namespace

std::string contradiction_in(std::span<const StepResult> steps, const Requirement& limit) {
  if (limit.needs_latency()) return {};
  return limit.quantity() == Requirement::Quantity::kLoss ? loss_below_capacity(steps, limit)
                                                          : fall_in_capacity(steps, limit);
}

}  // namespace rackgauge
