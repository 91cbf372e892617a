#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <functional>
#include <mutex>

#include "load/waiting.h"

namespace rackgauge {

// What the kernel has counted for a thread.
struct ThreadUsage {
  static ThreadUsage of_this_thread() {
    rusage usage{};
    const Nanos queued = RealTime::queued_time();
    getrusage(RUSAGE_THREAD, &usage);
    return {gettid(), RealTime::cpu_time(), queued, usage.ru_nvcsw, usage.ru_nivcsw, usage.ru_minflt + usage.ru_majflt};
  }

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
  // Called on a worker's own thread, with its place in threads(). Returns the time until the next call is due.
  using SelfReading = std::function<Nanos(size_t worker)>;

  explicit ThreadRegistry(SelfReading self_reading = {}) : self_reading_(std::move(self_reading)) {}

  // Returns the thread's place.
  size_t add_this_thread() {
    const ThreadUsage usage = ThreadUsage::of_this_thread();
    const std::scoped_lock lock(mutex_);
    threads_.push_back(usage);
    return threads_.size() - 1;
  }

  // Has the calling worker read its own counters, if no other thread can do so without displacing it.
  Nanos read_own_counters(size_t worker) const { return self_reading_ ? self_reading_(worker) : kNever; }

  std::vector<ThreadUsage> threads() const {
    const std::scoped_lock lock(mutex_);
    return threads_;
  }

 private:
  SelfReading self_reading_;
  mutable std::mutex mutex_;
  std::vector<ThreadUsage> threads_;
};

}  // namespace rackgauge
