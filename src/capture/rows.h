// What the decoders find, as the rows of results. rgp/ is also a public library, so it cannot make them itself.
#pragma once

#include "result/rgp_events.h"
#include "rgp/analysis.h"

namespace rackgauge::capture {

// "0x…" with 16 digits; empty for 0.
std::string hash_text(uint64_t hash);
// Overwrites `row`, so that a long list can keep reusing one row's memory.
void fill_event(RgpEvent& row, const rgp::Activity& activity);
RgpTiming timing_row(const rgp::Timing& timing);
RgpClockChoices clock_rows(const rgp::ClockChoices& clocks);

// Decodes a capture anew each time that its dispatches, waves or traces are walked, and holds one trace at a time.
class EventDecoder {
 public:
  EventDecoder(const rgp::Contents& contents, rgp::AnalysisOptions options);
  EventDecoder(const EventDecoder&) = delete;
  EventDecoder& operator=(const EventDecoder&) = delete;

  void for_each_dispatch(const Rows<RgpEvent>::Take& take);
  void for_each_wave(const Rows<RgpWave>::Take& take);
  const RgpEvents& events() const { return events_; }

  // The analysis that the last walk produced.
  const rgp::Analysis& analysis() const { return analysis_; }

 private:
  void decode(bool keep_waves, const std::function<void(const rgp::Trace&)>& on_trace);
  RgpTrace trace_rows(const rgp::Trace& trace) const;
  void for_each_wave(const rgp::Trace& trace, const rgp::EngineTrace& engine, const Rows<RgpWave>::Take& take) const;
  void for_each_queue_event(const Rows<RgpQueueEvent>::Take& take) const;
  void for_each_counter(const Rows<RgpCounterSamples>::Take& take) const;

  const rgp::Contents& contents_;
  rgp::AnalysisOptions options_;
  rgp::TimeBase time_base_;
  rgp::Analysis analysis_;
  RgpEvents events_;
  uint64_t trace_number_ = 0;
  std::vector<uint64_t> dispatch_numbers_;  // For each activity of the present trace, while waves are kept.
};

}  // namespace rackgauge::capture
