#pragma once

#include "base/machine.h"
#include "load/gap_detector.h"
#include "load/thread_registry.h"
#include "load/worker_pool.h"
#include "transport/transport.h"

namespace rackgauge {

// The workers that answer during one step, from when this is made until finish().
class Responders {
 public:
  Responders(const Machine& machine, std::vector<std::unique_ptr<Responder>> links, const CpuList& cpus, WaitMode wait,
             Nanos timeout, bool oversubscribed, ThreadRegistry* observed);

  WorkerPool& pool() { return pool_; }

  // Returns the operations served. Throws if a worker failed.
  uint64_t finish();
  // The workers' gaps, on their clock. It stops any that still run.
  std::vector<Gaps> take_gaps() {
    pool_.stop();
    return std::move(gaps_);
  }

  // Each worker's, once they have stopped.
  std::vector<std::vector<OpStamps>> take_stamps();

 private:
  void work(Responder& link, GapDetector& gaps, ThreadRegistry* registry) const;

  Clock clock_;
  std::vector<Gaps> gaps_;
  std::vector<std::unique_ptr<Responder>> links_;
  WaitMode wait_;
  Nanos longest_sleep_;  // Stopping takes up to this long, and the other end waits meanwhile.
  WorkerPool pool_;      // Last, so that the threads end before what they use.
};

}  // namespace rackgauge
