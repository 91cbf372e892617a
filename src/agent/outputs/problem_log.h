#pragma once

#include <algorithm>
#include <string>

#include "base/time.h"

namespace rackgauge::agent {

// Decides when the log gets a line about an output. A collector may word each refusal differently, or refuse every
// other round, so after a burst of lines there is one a minute.
class ProblemLog {
 public:
  static constexpr int kBurst = 10;

  // True if `problem` is not what the log last said, and a line can be spared. Empty means that all is well.
  bool should_log(const std::string& problem, Nanos now) {
    if (problem == logged_ || paid_off_at_ - now > (kBurst - 1) * kMinute) return false;
    paid_off_at_ = std::max(paid_off_at_, now) + kMinute;
    logged_ = problem;
    return true;
  }

 private:
  std::string logged_;
  Nanos paid_off_at_ = 0;  // Each line costs a minute.
};

}  // namespace rackgauge::agent
