#pragma once

#include <condition_variable>
#include <thread>

#include "bench/explain/kernel_counters.h"

namespace rackgauge {

// Reads one end's counters every 100 ms, on a thread of its own. Make it on the thread that starts the workers, before
// it does: the CPU's counters are handed down to them.
class CounterWatch {
 public:
  // The readings fall on the edges of the intervals if the window opens after `warmup`.
  CounterWatch(CountedEnd end, Nanos warmup);
  ~CounterWatch();

  ThreadRegistry& registry() { return registry_; }

  // Takes a last reading. The workers must still be there.
  void stop();
  // Once it has stopped. Between two readings, a count is taken to have risen evenly.
  EndCounters figures(const Window& window) const;

 private:
  struct Hardware;
  struct Reading {
    Nanos time;
    std::vector<std::optional<double>> values;
  };

  void run();
  void take_reading();
  std::optional<double> gain(size_t counter, Nanos start, Nanos end) const;
  EndCounters figures_between(Nanos start, Nanos end) const;

  CountedEnd end_;
  ThreadRegistry registry_;
  KernelCounters kernel_;
  EndCounters kernel_figures_;
  std::unique_ptr<Hardware> hardware_;
  std::vector<Reading> readings_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Nanos origin_ = kNever;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace rackgauge
