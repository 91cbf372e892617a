#pragma once

#include "load/load_spec.h"
#include "load/recorder.h"
#include "transport/transport.h"

namespace rackgauge {

// All empty if operations were not timed.
struct Latencies {
  Distribution response;  // From due to completed; for what was never sent, its wait so far. Nothing lost.
  Distribution service;   // From posted to completed.
  Distribution lag;       // From due to posted.

  void merge(const Latencies& other) {
    response.merge(other.response);
    service.merge(other.service);
    lag.merge(other.lag);
  }
};

// The legs of one round trip, from both ends' OpStamps.
struct Transit {
  Nanos start = 0;
  Nanos stack = 0;
  Nanos wire = 0;  // Both ways.
  Nanos peer_wait = 0;
  Nanos peer_stack = 0;
  Nanos wait = 0;
};

struct WorkerMeasurement {
  WindowOutcome outcome;
  uint64_t unmeasured_ops = 0;
  uint64_t unmeasured_mishaps = 0;  // Lost and repeated datagrams, beside those.
  Latencies latencies;
  Stalls stalls;
  // The times of these three are on the workers' clock, until StepWorkers makes them relative to the window.
  Gaps gaps;
  OpSample sample;
  std::vector<TracedOp> trace;
  bool at_server = false;  // Where it ran.
  // Their starts are relative to the window. The stamps become transits once the other end's are known.
  std::vector<OpStamps> stamps;
  std::vector<Transit> transits;
};

// Replaces each of the worker's times by time_of() it. All the times of an operation move by one amount, so that it
// keeps the length that was recorded.
template <typename TimeOf>
void move_times(WorkerMeasurement& worker, TimeOf time_of) {
  move_times(worker.gaps.spans, time_of);
  move_times(worker.sample.silences, time_of);
  for (SampledOp& op : worker.sample.ops) {
    const Nanos shift = time_of(op.done) - op.done;
    for (Nanos* time : {&op.due, &op.posted, &op.done, &op.backlog_since}) *time += shift;
  }
  for (TracedOp& op : worker.trace) {
    const Nanos done = time_of(op.done);
    op = {done - op.response(), done};
  }
  for (OpStamps& op : worker.stamps) op.start = time_of(op.start);
  for (Transit& op : worker.transits) op.start = time_of(op.start);
}

// What the workers of one step measured, before anything is concluded from it.
struct Measurement {
  // Adds the workers of `other`, whose window must have opened at about the same moment.
  void add(Measurement other) {
    for (WorkerMeasurement& worker : other.workers) workers.push_back(std::move(worker));
    for (const Interval& interval : other.series.so_far()) series.add(interval.start, interval.ops, interval.response);
  }

  Nanos start_monotonic = 0;
  Nanos start_unix = 0;
  std::vector<WorkerMeasurement> workers;
  IntervalSeries series;
};

// A worker's latencies, once its window is over and its mailbox has been collected.
inline Latencies take_latencies(const LoadSpec& load, Recorder& recorder, IntervalMailbox& mailbox) {
  const Distribution response = mailbox.take_total();
  if (load.pacing) return {.response = response, .service = recorder.service().take(), .lag = recorder.lag().take()};
  // Unpaced, an operation is due when it is posted, so the loop records one time where it would three.
  if (!response.empty()) recorder.lag().record(0, response.count());
  return {.response = response, .service = response, .lag = recorder.lag().take()};
}

}  // namespace rackgauge
