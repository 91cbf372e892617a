#pragma once

#include <span>
#include <string>

#include "bench/step_result.h"

namespace rackgauge {

// Response times in nanoseconds as an HdrHistogram interval log, in the form that its Java library writes.
class IntervalLog {
 public:
  explicit IntervalLog(Nanos start_unix);

  void add_step(size_t number, const StepResult& step, std::span<const Interval> intervals);
  const std::string& text() const { return text_; }

 private:
  Nanos base_;
  std::string text_;
};

}  // namespace rackgauge
