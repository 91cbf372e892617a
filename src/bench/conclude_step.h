// From what the workers measured in a step to the step's result.
#pragma once

#include "bench/explain/counters.h"
#include "load/measurement.h"
#include "result/bench/step.h"

namespace rackgauge {

// A step keeps up if it carries all but this share of what fell due.
inline constexpr double kToleratedShortfall = 0.01;

// What the measurement itself cannot tell.
struct StepCircumstances {
  Arrival arrival;
  bool timed = true;
  bool keeps_interval_histograms = false;
  bool oversubscribed = false;
  bool simulated = false;
  std::optional<uint64_t> peer_ops;
};

// The workers that an end's counters are about.
struct EndWorkers {
  size_t count = 0;
  // Set if the workers outnumber their CPUs, so that they also wait for each other. It is the largest share of the
  // window that other programs can have had.
  std::optional<double> share_of_others;
  double spurious_retries = 0;  // The most that their adapter can have counted without a loss.
};

// Takes the intervals out of the measurement.
StepResult conclude_step(const StepRequest& request, Measurement& measurement, const StepCircumstances& circumstances);

// For a step whose load the server offered, if it was cut short: all that is known is the `sum` of the seconds that the
// server had reported.
StepResult step_from_progress(const StepRequest& request, unsigned threads, const SecondOfLoad& sum);

// Sets the latencies, the stalls and each worker's figures again, once further turns have been added to the workers.
void set_worker_figures(StepResult& step, std::span<const WorkerMeasurement> workers);
// Sets the step's histograms and their percentiles. Its lost operations join the response times.
void set_latencies(StepResult& step, Latencies latencies);
// Sets the counters of the step and of its intervals.
void set_counters(StepResult& step, const EndCounters& client, const EndCounters& server);
// What an end's counters say: whether its workers got their CPUs, and what it lost.
EndHealth assess_end(const EndCounters& counters, const EndWorkers& workers, Nanos window);
// Says why each member that has no value has none. Call it last.
void set_reasons(StepResult& step);

}  // namespace rackgauge
