#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/topology.h"
#include "base/wait.h"
#include "load/waiting.h"

namespace rackgauge {

// Gives workers one start, chosen when the last of them is ready.
class WorkerBarrier {
 public:
  struct Start {
    Nanos on_clock;  // On the workers' clock; the others are the same moment on the system's clocks.
    Nanos monotonic;
    Nanos since_epoch;
  };

  explicit WorkerBarrier(unsigned workers, Nanos earliest = 0)
      : workers_(workers), earliest_(Deadline::after(earliest)) {}

  // Returns the start, which is a little ahead so that everyone hears of it in time.
  Nanos arrive(const RealTime& time, const Signals& signals, WaitMode wait);

  std::optional<Start> start() const {
    return open_.load(std::memory_order_acquire) ? std::optional(start_) : std::nullopt;
  }

 private:
  void sleep_until_open();

  unsigned workers_;
  Deadline earliest_;
  std::atomic<unsigned> arrived_ = 0;
  std::atomic<bool> open_ = false;  // The last to arrive publishes `start_` with it.
  Start start_{};
  // For workers that sleep. Hundreds that polled would leave no CPU for those that are still on their way.
  std::mutex mutex_;
  std::condition_variable opened_;
};

// Pinned threads that do one step's work. The first that throws stops the others.
class WorkerPool {
 public:
  explicit WorkerPool(bool oversubscribed) { set_oversubscribed(oversubscribed); }
  ~WorkerPool() { stop(); }

  // Calls work(i) on cpus[i], for each i.
  void start(const Topology& topology, const CpuList& cpus, const std::function<void(unsigned)>& work);

  // Readable once all have finished or one has failed.
  int ended_fd() const { return ended_.fd(); }

  // Asks the threads to stop, and waits for them.
  void stop();
  std::optional<Error> first_fault() const;

  const Signals& signals() const { return signals_; }
  void set_oversubscribed(bool oversubscribed) {
    // Storing the same value would still take the cache line from every worker.
    if (signals_.oversubscribed != oversubscribed) signals_.oversubscribed = oversubscribed;
  }

 private:
  // Allocates nothing, since the fault may be that memory has run out.
  void report(std::exception_ptr fault);

  Signals signals_;
  Event ended_;
  std::atomic<size_t> running_ = 0;
  std::atomic<bool> dismissed_ = false;
  mutable std::mutex fault_mutex_;
  std::exception_ptr fault_;
  std::vector<std::thread> threads_;
};

}  // namespace rackgauge
