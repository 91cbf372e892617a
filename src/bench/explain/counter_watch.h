#pragma once

#include <condition_variable>
#include <set>
#include <thread>

#include "bench/explain/kernel_counters.h"

namespace rackgauge {

// Reads one end's counters every 100 ms, on a thread of its own on a spare CPU. Make it on the thread that starts the
// workers, before it does: the CPU's counters are handed down to them.
//
// Without a spare CPU, each reading would take 0.1 ms from a worker. The thread then reads only outside the window, or
// seldom in a long one, and every 100 ms the workers themselves read the counters that cost microseconds.
class CounterWatch {
 public:
  // The readings fall on the edges of the intervals if the window opens after `warmup`.
  CounterWatch(CountedEnd end, Nanos warmup, const Topology& topology, std::optional<unsigned> spare_cpu);
  ~CounterWatch();

  ThreadRegistry& registry() { return registry_; }

  // Takes a last reading. The workers must still be there.
  void stop();
  // Once it has stopped. Between two readings, a count is taken to have risen evenly. Throws if a reading failed.
  EndCounters figures(const Window& window) const;

 private:
  struct Hardware;
  struct Reading {
    Nanos time;
    std::vector<std::optional<double>> values;
    bool is_partial = false;  // A worker took it, and a counter without a value was not read.
  };

  void run();
  Nanos next_edge(Nanos period) const;
  void take_reading();
  Nanos take_workers_reading(size_t worker);
  void keep(Reading reading);
  std::optional<double> gain(size_t counter, Nanos start, Nanos end) const;
  EndCounters figures_between(Nanos start, Nanos end) const;

  CountedEnd end_;
  bool workers_read_;
  ThreadRegistry registry_;
  KernelCounters kernel_;
  EndCounters kernel_figures_;
  std::unique_ptr<Hardware> hardware_;
  std::vector<Reading> readings_;
  std::vector<ThreadUsage> latest_usage_;  // Of each worker, as it read that itself.
  std::set<size_t> reported_;              // The workers that have done so since the last partial reading.
  Nanos period_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Nanos origin_ = kNever;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace rackgauge
