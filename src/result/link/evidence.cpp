#include "result/link/evidence.h"

#include "base/text.h"
#include "base/units.h"

namespace rackgauge {
namespace {

// An adapter resends a lone packet only after its timeout, 4.096 us x 2^N.
double resend_timeout_ns(const PlanRecord& plan) {
  constexpr unsigned kShortestDefault = 14;
  unsigned exponent = kShortestDefault;
  for (const auto& [name, value] : plan.tuning) {
    if (name == "ack-timeout") exponent = parse_number<unsigned>(value).value_or(exponent);
  }
  // 0 turns resending off, so that a loss ends the run.
  return exponent == 0 ? HUGE_VAL : std::ldexp(4096, static_cast<int>(std::min(exponent, 31U)));
}

}  // namespace

double sustained_bytes_per_s(const StepResult& step) {
  if (step.intervals.size() < 3) return step.bytes_per_s;
  const IntervalResult& first = step.intervals.front();
  const double bytes = static_cast<double>(step.ops - first.ops) * static_cast<double>(step.request.size);
  return std::min(step.bytes_per_s, bytes / to_seconds(step.window - first.length));
}

bool is_steady(const StepResult& step) {
  constexpr double kSteadyIntervals = 0.05;
  // The last interval is only the drain.
  return step.intervals.size() > 2 &&
         std::all_of(step.intervals.begin(), step.intervals.end() - 1, [&](const auto& each) {
           return std::abs(each.ops_per_s / step.ops_per_s - 1) <= kSteadyIntervals;
         });
}

std::vector<size_t> runs_of(const LinkResult& result, LinkStage stage, RunEnd from) {
  std::vector<size_t> found;
  for (size_t index = 0; index < result.runs.size(); ++index) {
    const LinkRun& run = result.runs[index];
    if (run.stage == stage && run.from == from && run.step() != nullptr) found.push_back(index);
  }
  return found;
}

std::vector<size_t> ranked_capacity_runs(const LinkResult& result, RunEnd from) {
  std::vector<size_t> ranked = runs_of(result, LinkStage::kCapacity, from);
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](size_t index) { return sustained_bytes_per_s(*result.runs[index].step()); });
  return ranked;
}

LossEvidence loss_evidence(const LinkResult& result, RunEnd from) {
  LossEvidence evidence;
  for (const size_t index : runs_of(result, LinkStage::kLoss, from)) {
    const BenchResult& run = result.runs[index].result;
    const StepResult& step = run.steps.front();
    std::optional<PacketLoss> own = step.health_at(from).loss;
    if (!own && run.plan.depth == 1) {
      // With one packet in flight, a loss shows as a wait for the timeout. A long wait alone proves no loss.
      const double longest = step.service().max.value_or(0);
      if (longest >= resend_timeout_ns(run.plan)) {
        return {.reason = fmt::format(
                    "the adapter counts no resent packets, and a wait of {} may have been for a retransmission",
                    format_time(longest))};
      }
      own = PacketLoss{static_cast<double>(step.ops)};
    }
    if (!own) return {.reason = "the sender does not count the packets that it resends"};
    evidence.loss = evidence.loss.value_or(PacketLoss()) + *own;
  }
  return evidence;
}

bool curve_suggests_loss(const LinkResult& result, RunEnd from) {
  PacketLoss sum;
  for (const LinkRun& run : result.runs) {
    if (run.stage == LinkStage::kLoss && run.from == from && run.step() != nullptr) sum = {};
    if (run.stage != LinkStage::kCurve) continue;
    for (const StepResult& step : run.result.steps) {
      const std::optional<PacketLoss> loss = step.health_at(from).loss;
      if (loss && !step.overfilled) sum = sum + *loss;
    }
  }
  return sum.at_worst().is_notable();
}

bool shows_loss(const LinkResult& result, RunEnd from) {
  return loss_evidence(result, from).loss.value_or(PacketLoss()).is_notable();
}

}  // namespace rackgauge
