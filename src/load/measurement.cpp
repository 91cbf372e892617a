#include "load/measurement.h"

namespace rackgauge {

void Latencies::merge(const Latencies& other) {
  response.merge(other.response);
  service.merge(other.service);
  lag.merge(other.lag);
}

void Measurement::add(const Measurement& other) {
  workers.insert(workers.end(), other.workers.begin(), other.workers.end());
  for (const Interval& interval : other.series.so_far()) series.add(interval.start, interval.ops, interval.response);
}

Latencies take_latencies(const LoadSpec& load, Recorder& recorder, IntervalMailbox& mailbox) {
  const Distribution response = mailbox.take_total();
  if (load.pacing) return {.response = response, .service = recorder.service().take(), .lag = recorder.lag().take()};
  // Unpaced, an operation is due when it is posted, so the loop records one time where it would three.
  if (!response.empty()) recorder.lag().record(0, response.count());
  return {.response = response, .service = response, .lag = recorder.lag().take()};
}

}  // namespace rackgauge
