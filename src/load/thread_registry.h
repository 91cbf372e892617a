#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <mutex>

#include "load/waiting.h"

namespace rackgauge {

// What the kernel has counted for a thread.
struct ThreadUsage {
  pid_t id = 0;
  Nanos cpu = 0;
  Nanos queued = 0;
  int64_t voluntary_switches = 0;
  int64_t involuntary_switches = 0;
  int64_t page_faults = 0;
};

// The workers of one end, each with what it had used when it was ready.
class ThreadRegistry {
 public:
  void add_this_thread() {
    rusage usage{};
    const Nanos queued = RealTime::queued_time();
    getrusage(RUSAGE_THREAD, &usage);
    const std::scoped_lock lock(mutex_);
    threads_.push_back(
        {gettid(), RealTime::cpu_time(), queued, usage.ru_nvcsw, usage.ru_nivcsw, usage.ru_minflt + usage.ru_majflt});
  }

  std::vector<ThreadUsage> threads() const {
    const std::scoped_lock lock(mutex_);
    return threads_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<ThreadUsage> threads_;
};

}  // namespace rackgauge
