#pragma once

#include <thread>

#include "agent/sample_batch.h"
#include "sources/registry.h"

namespace rackgauge::agent {

struct Scheduled {
  const sources::SourceInfo* source;
  Nanos period;
  Nanos longest_read = 0;  // Of a source that is slow by nature; else 0.
};

// Reads each source when it is due. One thread reads them all, so that a batch costs one wake-up; a slow source gets
// a thread of its own for as long as it is slow, and one that is slow by nature has one from the start.
class Sampler {
 public:
  // `on_batch` is called from one thread at a time, must not wait, and is not called once this is destroyed.
  Sampler(std::span<const Scheduled> schedule, const sources::Settings& settings,
          std::function<void(const SampleBatch&)> on_batch);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  // The latest sample of every source, in the schedule's order.
  SampleBatch latest() const;
  // Waits until each source has been read that often, or is stale.
  void await_samples(uint64_t count, Nanos limit) const;

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
  std::thread watchdog_;
};

}  // namespace rackgauge::agent
