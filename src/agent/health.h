// The agent's series about itself: rackgauge_source_* and rackgauge_output_*.
#pragma once

#include <list>

#include "agent/outputs/exporter.h"

namespace rackgauge::agent {

class HealthSeries {
 public:
  // Every call must have the same outputs, and the same sources in the same order; more sources may follow them.
  // The sample has no time.
  sources::Sample sample(const SampleBatch& latest, const std::list<Exporter>& outputs);

 private:
  // Labels change only with a state, so the layout is kept until one does.
  std::vector<SourceState> states_;
  std::shared_ptr<const sources::SeriesLayout> layout_;
  std::vector<double> values_;
};

// Adds the health series to the batches of an output that pushes them. They go with any batch that changes a source's
// state, and else with every tenth round, or every 10 s if that is sooner.
class HealthFeed {
 public:
  HealthFeed(Nanos interval, const std::list<Exporter>& outputs);

  // What to send for `batch`; empty if that would have no series.
  SampleBatch extend(SampleBatch batch, Nanos now);

  // While every source hangs there are no batches. Calling extend() with an empty one this often covers that.
  Nanos longest_silence() const { return std::max(2 * period_, kSecond); }

 private:
  Nanos interval_;
  Nanos period_;
  const std::list<Exporter>& outputs_;
  HealthSeries series_;
  SampleBatch latest_;
  Nanos sent_at_ = 0;
};

}  // namespace rackgauge::agent
