#include "result/bench/knee.h"

namespace rackgauge {
namespace {

// Falling 1% short all along makes the median wait 0.5% of the window. A stall just before the window
// closes also leaves operations unsent, but hardly moves the median.
constexpr double kLastingBacklog = 0.0025;
// A knee that is known to within this factor stands, whatever happened between its bounds.
constexpr double kCloseBounds = 1.1;

// A link with a shallow queue shows an overload by dropping datagrams, and not by delaying them. A step counts as
// past the knee if it loses this much more of them than the best step does.
constexpr double kLossOfAnOverload = 0.01;

// A step that is offered this share of the link's capacity is past the knee, whatever else happened during it.
constexpr double kAtCapacity = 0.97;
constexpr double kOverCapacity = 1.03;
constexpr double kLeastMarginAbove = 1.01;
// Where the CPUs are the limit, the knee follows their speed, which drifts over more time than a sweep takes. Steady
// sweeps of loopback TCP on one virtual machine lay up to this factor from their median.
constexpr double kDriftOfCpus = 1.1;

std::optional<double> quietest_median(const StepResult& step) {
  return step.quiet && step.quiet->response_ns.p50 ? step.quiet->response_ns.p50 : step.response().p50;
}

double lowest_median(std::span<const StepResult> steps) {
  auto lowest = static_cast<double>(kNever);
  for (const StepResult& step : steps) {
    if (step.is_paced()) lowest = std::min(lowest, quietest_median(step).value_or(lowest));
  }
  return lowest;
}

bool has_lasting_backlog(const StepResult& step, double floor) {
  if (step.kept_up()) return false;
  const std::optional<double> median = step.response().p50;
  // Where every step falls short, the floor is itself a backlog.
  const std::optional<double> quickest = step.service().min;
  const double turn = static_cast<double>(step.window) / static_cast<double>(std::max<uint64_t>(step.turns, 1));
  return !median || !quickest || *median - std::min(floor, *quickest) > kLastingBacklog * turn;
}

double highest_flat_rate(std::span<const StepResult> steps) {
  return kOverCapacity * sustained_capacity(steps).value_or(HUGE_VAL);
}

double lost_share(const StepResult& step) {
  return step.lost() == 0
             ? 0
             : static_cast<double>(step.lost()) / (static_cast<double>(step.lost()) + static_cast<double>(step.ops));
}

// Decides which steps of a curve lie past its knee.
class BendTest {
 public:
  explicit BendTest(std::span<const StepResult> steps)
      : floor(lowest_median(steps)), ceiling(highest_flat_rate(steps)) {
    for (const StepResult& step : steps) {
      if (step.is_paced() && !step.has(Flag::kFewSamples))
        least_lost_ = std::min(least_lost_.value_or(1), lost_share(step));
    }
  }

  bool operator()(const StepResult& step) const {
    if (step.offered_rate > ceiling || lost_share(step) > least_lost_.value_or(0) + kLossOfAnOverload) return true;
    // Without quiet figures, the median includes the hosts' usual stalls.
    const double allowance = step.quiet ? 0 : static_cast<double>(step.host_delay.value_or(0));
    return quietest_median(step) > kKneeFactor * floor + allowance || has_lasting_backlog(step, floor);
  }

  const double floor;
  const double ceiling;

 private:
  std::optional<double> least_lost_;
};

// The rate per thread that the link itself was seen to limit a step to; infinite if it never was.
double links_capacity(std::span<const StepResult> steps) {
  std::optional<double> most;
  for (const StepResult& step : steps) {
    if (step.was_limited_by_link()) most = std::max(most.value_or(0), step.ops_per_s / std::max(step.threads, 1U));
  }
  return most.value_or(HUGE_VAL);
}

// The most that the step carried in one of five consecutive parts of its turns.
double best_fifth(const StepResult& step) {
  constexpr size_t kParts = 5;
  double best = step.ops_per_s;
  const size_t count = step.intervals.size();
  for (size_t part = 0; step.turns >= kParts && count >= kParts && part < kParts; ++part) {
    double ops = 0;
    Nanos length = 0;
    for (size_t index = count * part / kParts; index < count * (part + 1) / kParts; ++index) {
      ops += static_cast<double>(step.intervals[index].ops);
      length += step.intervals[index].length;
    }
    best = std::max(best, ops / to_seconds(length));
  }
  return best;
}

}  // namespace

std::optional<double> sustained_capacity(std::span<const StepResult> steps) {
  for (const StepResult& step : steps) {
    if (!step.is_paced() && step.was_limited_by_link() && !step.lost_packets())
      return step.ops_per_s / std::max(step.threads, 1U);
  }
  return std::nullopt;
}

std::optional<double> least_capacity(std::span<const StepResult> steps) {
  const std::optional<double> sustained = sustained_capacity(steps);
  if (!sustained) return std::nullopt;
  double least = *sustained * steps.front().threads;
  for (const StepResult& step : steps) least = std::min(least, step.least_overloaded_ops_per_s.value_or(least));
  return least;
}

Bend find_bend(std::span<const StepResult> steps) {
  const BendTest is_bent(steps);
  const double capacity = links_capacity(steps);
  Bend bend;
  const auto rate_at = [&](size_t index) { return steps[index].offered_rate; };
  for (size_t index = 0; index < steps.size(); ++index) {
    if (!steps[index].is_paced() || !steps[index].kept_up() || is_bent(steps[index])) continue;
    if (!bend.last_flat || rate_at(index) > rate_at(*bend.last_flat)) bend.last_flat = index;
  }
  for (size_t index = 0; index < steps.size(); ++index) {
    if (!steps[index].is_paced() || !is_bent(steps[index])) continue;
    if (bend.last_flat && rate_at(index) <= rate_at(*bend.last_flat)) continue;
    const bool is_doubtful = steps[index].was_disturbed() && rate_at(index) < kAtCapacity * capacity;
    std::optional<size_t>& first = is_doubtful ? bend.first_doubtful : bend.first_bent;
    if (!first || rate_at(index) < rate_at(*first)) first = index;
  }
  if (bend.first_bent && bend.first_doubtful) {
    const bool is_close =
        bend.last_flat && std::min(rate_at(*bend.first_bent), capacity) <= kCloseBounds * rate_at(*bend.last_flat);
    if (is_close || rate_at(*bend.first_doubtful) >= rate_at(*bend.first_bent)) bend.first_doubtful.reset();
  }
  return bend;
}

KneeBounds bound_knee(std::span<const StepResult> steps, size_t knee) {
  const BendTest is_bent(steps);
  const StepResult& found = steps[knee];
  double surely_flat = 0;
  double surely_bent = HUGE_VAL;
  double most_carried = 0;
  for (const StepResult& step : steps) {
    if (!step.is_paced()) continue;
    most_carried = std::max(most_carried, best_fifth(step));
    const Quiet quiet = step.quiet.value_or(Quiet());
    const bool bent = is_bent(step);
    if (step.offered_rate <= found.offered_rate) {
      if (step.kept_up() && !bent && quiet.median_high_ns.value_or(0) <= kKneeFactor * is_bent.floor)
        surely_flat = std::max(surely_flat, step.ops_per_s);
    } else if (bent && !step.was_disturbed() && quiet.median_low_ns.value_or(HUGE_VAL) > kKneeFactor * is_bent.floor) {
      surely_bent = std::min(surely_bent, step.offered_rate * step.threads);
    }
  }
  const double drift = std::isfinite(links_capacity(steps)) || !found.health ? 1 : kDriftOfCpus;
  const double high = std::min({surely_bent, most_carried, is_bent.ceiling * found.threads});
  return {std::min(surely_flat, found.ops_per_s / std::max(kKneeResolution, drift)),
          std::max(high, found.ops_per_s * std::max(kLeastMarginAbove, drift))};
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
