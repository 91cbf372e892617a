#pragma once

#include <memory>
#include <thread>

#include "agent/round.h"
#include "sources/registry.h"

namespace rackgauge::agent {

struct Scheduled {
  const sources::SourceInfo* source;
  Nanos period;
};

// Reads each source when it is due. One thread reads them all, so that a round costs one wake-up. A source that holds
// it up keeps that thread for itself, and the others move to a new one.
class Sampler {
 public:
  // `on_round` is called from one thread at a time, must not wait, and is not called once this is destroyed.
  Sampler(std::span<const Scheduled> schedule, const sources::Settings& settings,
          std::function<void(const Round&)> on_round);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  // Of every source, in the schedule's order.
  Round latest() const;
  // Until each source has been read that often, or is stale.
  void await_samples(uint64_t count, Nanos limit) const;

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
  std::thread watchdog_;
};

}  // namespace rackgauge::agent
