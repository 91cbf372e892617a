#pragma once

#include <optional>
#include <span>

#include "base/machine.h"
#include "bench/run_result.h"

namespace rackgauge {

// Hears how a run is going, on the thread that called run_bench().
class RunObserver {
 public:
  RunObserver() = default;
  RunObserver(const RunObserver&) = delete;
  RunObserver& operator=(const RunObserver&) = delete;
  virtual ~RunObserver() = default;

  virtual void connected(const RunResult& /*run*/) {}
  // `done` is the share of the next step's window that is over; none during its warm-up.
  virtual void progressed(const RunResult& /*run*/, const StepRequest& /*request*/, std::optional<double> /*done*/) {}
  // Text for a drop-in server to show about the step that has just finished.
  virtual std::string note_for_peer(const RunResult& /*run*/) { return {}; }
  // The step is run.steps.back(). Its intervals' histograms are not kept after this.
  virtual void step_finished(const RunResult& /*run*/, std::span<const Interval> /*intervals*/) {}
  // The same for run.unfinished_step.
  virtual void step_cut_short(const RunResult& /*run*/, std::span<const Interval> /*intervals*/) {}
};

// Carries out the plan. A failure or interruption does not throw: it is in the result, beside the steps
// that had finished.
RunResult run_bench(const Machine& machine, const Plan& plan, RunObserver& observer);

}  // namespace rackgauge
