// A step as it was measured, in one window or in several turns, with all that its result is made from.
#pragma once

#include "base/topology.h"
#include "bench/culprits/step_culprits.h"
#include "bench/explain/counters.h"
#include "bench/explain/quiet.h"
#include "bench/explain/unstalled_rate.h"

namespace rackgauge {

// What both ends saw during a window, besides the operations.
struct Observation {
  BothEnds<EndCounters> counters;
  // For each worker that offered load, the gaps of the one that answered it. None if the server could not be asked.
  std::optional<std::vector<Gaps>> answering;
  BothEnds<CpuList> cpus;  // Of each end's workers.
  bool one_kernel = false;
  RoutineGaps routine;
  BothEnds<double> spurious_retries{};  // The most that each end's driver can have counted without a loss.
  StepCulprits culprits;
};

// One of the windows in which an automatic sweep measures a step.
struct Turn {
  // The step's schedule, cut down to this turn.
  StepSchedule share_of(StepSchedule whole) const;

  uint64_t index = 0;
  uint64_t count = 1;
};

class MeasuredStep {
 public:
  // `step` is from conclude_step(). The workers' times count from the start of the window.
  explicit MeasuredStep(StepResult step, std::vector<WorkerMeasurement> workers = {},
                        std::optional<Observation> observation = {}, std::optional<Turn> turn = {});

  // Pools a later turn with those so far.
  void add_turn(MeasuredStep turn);
  // For a pause before the window, which no operation can show.
  void note_warmup_stall(Nanos length);

  const StepRequest& request() const { return step_.request; }
  uint64_t turns() const { return step_.turns; }
  Nanos start() const { return step_.start_monotonic.value_or(0); }
  Nanos window() const { return step_.window; }

  // The figures, flags, quiet part and health: all that a search needs.
  StepResult summary() const&;
  // Those, with the counters, the tail and the reasons for what is missing.
  StepResult conclude() &&;

 private:
  void pool_workers(std::vector<WorkerMeasurement>& later, Nanos offset);
  void complete(StepResult& step) const;
  EndHealth assess(RunEnd end, const StepResult& step) const;

  StepResult step_;
  std::vector<WorkerMeasurement> workers_;
  std::optional<Observation> observation_;
  std::optional<QuietTime> quiet_;
  UnstalledRate unstalled_;
  bool is_in_turns_;
  uint64_t short_turns_ = 0;
  double unexcused_shortfall_ = 0;  // Summed over the turns.
  uint64_t generator_bound_turns_ = 0;
};

}  // namespace rackgauge
