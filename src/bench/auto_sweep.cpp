#include "bench/auto_sweep.h"

#include "result/bench/knee.h"

namespace rackgauge {
namespace {

constexpr double kOverload = 1.2;
constexpr std::array kSharesOfPeak = {0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9};
constexpr double kJustUnderCapacity = 0.99;
// The rounds are cut into this many stages. A rate near the knee may join after each of the first few.
constexpr uint64_t kStages = 8;
constexpr uint64_t kStagesThatRefine = 4;

// Starting and explaining a turn takes some milliseconds, and more with each thread.
constexpr Nanos kShortestTurn = 40 * kMillisecond;
constexpr Nanos kTurnPerThread = 4 * kMillisecond;
// A shaper saves up credit in the pauses, and workers that share a CPU wait for whole time slices. Both must be small
// beside a turn.
constexpr Nanos kLongTurn = 250 * kMillisecond;
// A turn starts with an empty queue, which under Poisson arrivals takes some fifty operations to fill at the knee.
constexpr double kOpsPerTurn = 100;
constexpr double kPoissonOpsPerTurn = 1000;
constexpr uint64_t kMostTurns = 50;
// The intervals of longer steps would be too many, and a bad second is only 1% of one.
constexpr Nanos kLongestStepInTurns = 90 * kSecond;
constexpr Nanos kShortestStallBetweenTurns = kSecond;

class TurnScheduler {
 public:
  TurnScheduler(const TurnRunner& run, uint64_t turns, std::vector<MeasuredStep>& steps)
      : run_(run), turns_(turns), steps_(steps) {}

  // Starts a step with its first turn.
  void add(StepRole role, double rate) { steps_.push_back(run_turn(role, rate, 0)); }

  void run_turns(MeasuredStep& step, uint64_t count) {
    for (; count > 0 && step.turns() < turns_; --count)
      step.add_turn(run_turn(step.request().role, step.request().rate, step.turns()));
  }

  // Gives each paced step its share of the turns that it lacks, from the lightest load up.
  void run_round(uint64_t rounds_left) {
    std::vector<MeasuredStep*> by_rate;
    for (MeasuredStep& step : steps_) {
      if (step.request().rate) by_rate.push_back(&step);
    }
    std::ranges::stable_sort(by_rate, {}, [](const MeasuredStep* step) { return step->request().rate; });
    for (MeasuredStep* step : by_rate) run_turns(*step, (turns_ - step->turns() + rounds_left - 1) / rounds_left);
  }

 private:
  // An end that freezes between two turns delays no operation, but a run with such an outage must not pass.
  MeasuredStep run_turn(StepRole role, std::optional<double> rate, uint64_t index) {
    MeasuredStep turn = run_(role, rate, Turn{index, turns_});
    if (const std::optional<Nanos> before = std::exchange(last_end_, turn.start() + turn.window())) {
      const Nanos pause = turn.start() - *before;
      shortest_pause_ = std::min(shortest_pause_, pause);
      if (turns_ > 1 && pause - 2 * shortest_pause_ >= kShortestStallBetweenTurns) turn.note_warmup_stall(pause);
    }
    return turn;
  }

  const TurnRunner& run_;
  uint64_t turns_;
  std::vector<MeasuredStep>& steps_;
  std::optional<Nanos> last_end_;
  Nanos shortest_pause_ = kNever / 2;
};

// The next rate worth a step, if there is one.
std::optional<double> rate_to_refine(const std::vector<StepResult>& steps) {
  const Bend bend = find_bend(steps);
  const auto rate_at = [&](size_t index) { return steps[index].offered_rate; };
  // A disturbed step is run again, since the disturbance may have passed.
  if (bend.first_doubtful && !(bend.last_flat && bend.first_bent)) return rate_at(*bend.first_doubtful);
  if (!bend.last_flat) return bend.first_bent ? std::optional(rate_at(*bend.first_bent) / 4) : std::nullopt;
  const double flat = rate_at(*bend.last_flat);
  // The link has become faster since its peak was measured.
  if (!bend.first_bent) return flat * 1.5;
  const double bent = rate_at(*bend.first_bent);
  const double ceiling = sustained_capacity(steps).value_or(HUGE_VAL);
  if (std::min(bent, ceiling) <= flat * kKneeResolution) return std::nullopt;
  return ceiling < bent ? ceiling * kJustUnderCapacity : (flat + bent) / 2;
}

class AutoSweep {
 public:
  AutoSweep(const TurnRunner& run, const StepResult& peak, uint64_t turns, std::vector<MeasuredStep>& steps)
      : scheduler_(run, turns, steps),
        peak_(peak),
        lowest_(lowest_rate_for_bursts(peak)),
        turns_(turns),
        steps_(steps) {}

  void run() {
    const uint64_t stage = std::max<uint64_t>(turns_ / kStages, 1);
    const double top = most_on_a_schedule(stage);
    for (const double share : kSharesOfPeak) add(StepRole::kSweep, top * share, 1);
    for (uint64_t round = 1; round < turns_; ++round) {
      if (round % stage == 0 && round / stage <= kStagesThatRefine) refine(1);
      scheduler_.run_round(turns_ - round);
    }
    // A rate gets a second try if its latency was neither flat nor clearly rising.
    while (refine(2)) scheduler_.run_round(1);
  }

 private:
  // Keeping a schedule costs more per operation than not, so on the fastest links less can be paced than the peak. An
  // overload shows how much, unless by chance too few Poisson arrivals fell due to make it one.
  double most_on_a_schedule(uint64_t turns) {
    const double peak = rate_per_thread(peak_);
    scheduler_.add(StepRole::kSweep, tidy_rate(peak * kOverload));
    scheduler_.run_turns(steps_.back(), turns - 1);
    const StepResult overload = steps_.back().summary();
    const bool is_short_of_peak = !overload.kept_up() && !overload.was_disturbed();
    return sustained_capacity({&peak_, 1}).value_or(std::max(rate_per_thread(overload), is_short_of_peak ? 0 : peak));
  }

  bool add(StepRole role, double wanted, ptrdiff_t most_tries) {
    const double rate = tidy_rate(std::max(wanted, lowest_));
    const auto rate_of = [](const MeasuredStep& step) { return step.request().rate; };
    if (steps_.size() == kMaxAutoSweepSteps || std::ranges::count(steps_, rate, rate_of) >= most_tries) return false;
    scheduler_.add(role, rate);
    return true;
  }

  bool refine(ptrdiff_t most_tries) {
    std::vector<StepResult> so_far;
    so_far.reserve(steps_.size());
    for (const MeasuredStep& step : steps_) so_far.push_back(step.summary());
    const std::optional<double> wanted = rate_to_refine(so_far);
    return wanted && add(StepRole::kRefine, *wanted, most_tries);
  }

  TurnScheduler scheduler_;
  const StepResult& peak_;
  double lowest_;
  uint64_t turns_;
  std::vector<MeasuredStep>& steps_;
};

}  // namespace

uint64_t turns_per_step(const StepResult& peak, Nanos step_length) {
  if (step_length > kLongestStepInTurns || peak.ops == 0) return 1;
  const double between_ops = kSecond / rate_per_thread(peak);
  const double ops = peak.arrival.kind == Arrival::Kind::kPoisson ? kPoissonOpsPerTurn : kOpsPerTurn;
  const Nanos at_least =
      peak.was_limited_by_link() || peak.lost_packets() || peak.has(Flag::kOversubscribed) ? kLongTurn : kShortestTurn;
  const double length = std::max({static_cast<double>(std::max(at_least, peak.threads * kTurnPerThread)),
                                  ops * std::max(between_ops, peak.service().min.value_or(0)),
                                  // How long a full queue takes to fill or drain.
                                  peak.service().p50.value_or(0),
                                  // The lightest load must have a burst in each turn.
                                  static_cast<double>(peak.arrival.burst) * between_ops / kSharesOfPeak.front()});
  return std::clamp<uint64_t>(static_cast<uint64_t>(static_cast<double>(step_length) / length), 1, kMostTurns);
}

void sweep_in_turns(const TurnRunner& run, Nanos step_length, std::vector<MeasuredStep>& steps) {
  const StepResult peak = steps.emplace_back(run(StepRole::kPeak, std::nullopt, std::nullopt)).summary();
  AutoSweep(run, peak, turns_per_step(peak, step_length), steps).run();
}

void repeat_in_turns(const TurnRunner& run, std::span<const StepResult> sweep, std::vector<MeasuredStep>& steps) {
  steps.push_back(run(StepRole::kPeak, std::nullopt, std::nullopt));
  const uint64_t turns = sweep.back().turns;
  TurnScheduler scheduler(run, turns, steps);
  for (const StepResult& step : sweep) {
    if (step.request.rate) scheduler.add(step.request.role, *step.request.rate);
  }
  for (uint64_t round = 1; round < turns; ++round) scheduler.run_round(turns - round);
}

std::vector<StepResult> conclude_sweep(std::vector<MeasuredStep> steps) {
  std::vector<StepResult> results;
  results.reserve(steps.size());
  for (MeasuredStep& step : steps) results.push_back(MeasuredStep(std::move(step)).conclude());
  for (StepResult& step : results) mark_if_overfilled(step, results);
  return results;
}

void sweep_in_whole_steps(const StepRunner& run) {
  std::vector<MeasuredStep> steps;
  const auto run_whole = [&](StepRole role, std::optional<double> rate, std::optional<Turn>) {
    return MeasuredStep(run(role, rate));
  };
  sweep_in_turns(run_whole, 0, steps);
}

}  // namespace rackgauge
