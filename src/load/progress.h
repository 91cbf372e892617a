#pragma once

#include <map>

#include "base/json/fields.h"
#include "base/time.h"
#include "stats/distribution.h"

namespace rackgauge {

// The top of a histogram's range. It stands for a lost operation until the slowest completed one is known.
inline constexpr uint64_t kLostInInterval = kHour;

// What one end's workers completed in one second of a window.
struct SecondOfLoad {
  uint64_t second = 0;  // The first is 1.
  uint64_t ops = 0;
  std::optional<uint64_t> p99_ns;
  RACKGAUGE_FIELDS(second, ops, p99_ns)
};

// Sums a window's intervals by the second, for someone who watches a long step.
class SecondsTally {
 public:
  // A worker hands an interval over only when a later operation completes. One that comes too late for its own second
  // counts in the next one that is taken.
  void add(Nanos start, uint64_t ops, const Distribution& response) {
    Sum& sum = sums_[std::max<uint64_t>(start / kSecond, taken_)];
    sum.ops += ops;
    sum.response.merge(response);
  }

  // The seconds that ended before `elapsed`, and have not been taken. After a long pause, only the last of them.
  std::vector<SecondOfLoad> take_until(Nanos elapsed) {
    constexpr size_t kMostAtOnce = 60;
    std::vector<SecondOfLoad> seconds;
    for (; static_cast<Nanos>(taken_ + 1) * kSecond < elapsed; sums_.erase(taken_++)) {
      const Sum& sum = sums_[taken_];
      if (seconds.size() == kMostAtOnce) seconds.clear();
      seconds.push_back(
          {taken_ + 1, sum.ops, sum.response.empty() ? std::nullopt : std::optional(sum.response.percentile(99))});
    }
    return seconds;
  }

 private:
  struct Sum {
    uint64_t ops = 0;
    Distribution response;
  };

  std::map<uint64_t, Sum> sums_;
  uint64_t taken_ = 0;
};

// How far one end's load has come.
struct LoadProgress {
  std::optional<double> done;         // The share of the window that is over; none during the warm-up.
  std::vector<SecondOfLoad> seconds;  // Those that have ended since the last report.
  RACKGAUGE_FIELDS(done, seconds)
};

}  // namespace rackgauge
