#pragma once

#include <cstdint>
#include <vector>

#include "load/load_spec.h"
#include "load/recorder.h"
#include "stats/distribution.h"
#include "stats/interval_series.h"

namespace rackgauge {

// All empty if operations were not timed.
struct Latencies {
  Distribution response;  // From due to completed; for what was never sent, its wait so far.
  Distribution service;   // From posted to completed.
  Distribution lag;       // From due to posted.

  void merge(const Latencies& other);
};

struct WorkerMeasurement {
  WindowOutcome outcome;
  uint64_t unmeasured_ops = 0;
  Latencies latencies;
  Stalls stalls;
  Gaps gaps;  // With `sample`: on the workers' clock, until the tail's analysis makes them relative to the window.
  OpSample sample;
};

// What the workers of one step measured, before anything is concluded from it.
struct Measurement {
  // Workers whose window opened at the same moment.
  void add(const Measurement& other);

  Nanos start_monotonic = 0;
  Nanos start_unix = 0;
  std::vector<WorkerMeasurement> workers;
  IntervalSeries series;
};

// A worker's latencies, once its window is over and its mailbox has been collected.
Latencies take_latencies(const LoadSpec& load, Recorder& recorder, IntervalMailbox& mailbox);

}  // namespace rackgauge
