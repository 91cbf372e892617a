#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/event.h"
#include "base/topology.h"
#include "load/waiting.h"

namespace rackgauge {

// Pinned threads that do one step's work. The first that throws stops the others.
class WorkerPool {
 public:
  explicit WorkerPool(bool oversubscribed) { set_oversubscribed(oversubscribed); }
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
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
  void report(const Error& fault);

  Signals signals_;
  Event ended_;
  std::atomic<size_t> running_ = 0;
  std::atomic<bool> dismissed_ = false;
  mutable std::mutex fault_mutex_;
  std::optional<Error> fault_;
  std::vector<std::thread> threads_;
};

}  // namespace rackgauge
