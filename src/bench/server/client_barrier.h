#pragma once

#include <condition_variable>
#include <mutex>

#include "base/time.h"

namespace rackgauge {

// Lets a fixed number of clients begin together.
class ClientBarrier {
 public:
  explicit ClientBarrier(unsigned clients) : missing_(clients) {}

  void arrive() {
    const std::scoped_lock lock(mutex_);
    if (missing_ > 0) --missing_;
    if (missing_ == 0) all_here_.notify_all();
  }

  // Returns whether all have arrived.
  bool wait(Nanos limit) {
    std::unique_lock lock(mutex_);
    return all_here_.wait_for(lock, std::chrono::nanoseconds(limit), [&] { return missing_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable all_here_;
  unsigned missing_;
};

}  // namespace rackgauge
