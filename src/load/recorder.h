#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "load/gap_detector.h"
#include "load/op_sampler.h"
#include "load/op_trace.h"
#include "load/progress.h"
#include "load/schedule.h"
#include "load/stall_meter.h"
#include "stats/histogram.h"
#include "stats/interval_series.h"

namespace rackgauge {

// Carries finished intervals from a worker to the thread that reads them, and empty histograms back.
// Reading a histogram takes microseconds, which the worker would add to the latency that it measures.
class IntervalMailbox {
 public:
  struct Letter {
    Nanos start;
    uint64_t ops;
    std::unique_ptr<Histogram> response;
    uint64_t lost = 0;
  };

  // For the worker, once an interval.
  void stock(size_t histograms);
  std::unique_ptr<Histogram> post_and_replace(Letter letter);
  void post(Letter letter);

  // For the reader: adds what was posted to `series` and any `tally`, and returns how many operations that was. There,
  // a lost operation has the response time kLostInInterval.
  uint64_t collect_into(IntervalSeries& series, SecondsTally* tally = nullptr);
  // The response times of all that was collected, without the lost operations.
  Distribution take_total() { return total_.take(); }

 private:
  Histogram total_;
  std::mutex mutex_;
  std::vector<Letter> letters_;
  std::vector<std::unique_ptr<Histogram>> spares_;
};

// One worker's measurements in one window. Response times go to the mailbox interval by interval.
class Recorder {
 public:
  // Without a mailbox, as for a warm-up, the work is the same but nothing is kept.
  // `explained_workers` share the room for gaps and sampled operations, as do the `turns` of a step. With 0 workers,
  // neither is kept. The trace has room for `traced_ops` at least.
  explicit Recorder(IntervalMailbox* mailbox, size_t explained_workers = 0, unsigned worker = 0, uint64_t turns = 1,
                    uint64_t traced_ops = 0);

  // The worker will call it whenever it begins another interval.
  void set_interval_hook(std::function<void()> hook) { on_interval_ = std::move(hook); }

  void begin(Nanos start);

  // Call before recording what completed at `now`.
  void advance_to(Nanos now) {
    if (now >= interval_end_) [[unlikely]] {
      begin_interval_at(now);
    }
  }

  void count(uint64_t ops) { interval_ops_ += ops; }
  void count_lost(uint64_t ops) { interval_lost_ += ops; }
  Histogram& response() { return *response_; }
  Histogram& service() { return service_; }
  Histogram& lag() { return lag_; }
  GapDetector& gaps() { return gaps_; }
  OpSampler& sampler() { return sampler_; }
  OpTrace& trace() { return trace_; }
  StallMeter& stall_meter() { return stall_meter_; }

  // Operations that fell due at `due` and were still unsent at `now`. Left out, a dead link would have only the good
  // response times from before it died.
  void record_unsent(Nanos due, Nanos now, uint64_t count);
  // The same for the next `count` of that schedule.
  void record_unsent(Schedule schedule, Nanos now, uint64_t count);

  // Posts the last interval. After this response() may not be used.
  void end();

 private:
  void begin_interval_at(Nanos now);
  IntervalMailbox::Letter current_interval();

  IntervalMailbox* mailbox_;
  std::unique_ptr<Histogram> response_ = std::make_unique<Histogram>();
  Nanos start_ = 0;
  Nanos interval_end_ = kNever;
  uint64_t interval_ops_ = 0;
  uint64_t interval_lost_ = 0;
  StallMeter stall_meter_;
  GapDetector gaps_;
  OpSampler sampler_;
  OpTrace trace_;
  std::function<void()> on_interval_;
  Histogram service_;
  Histogram lag_;
};

}  // namespace rackgauge
