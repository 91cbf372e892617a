#pragma once

#include "bench/control/messages.h"
#include "bench/culprits/culprit_watch.h"
#include "bench/explain/clock_map.h"
#include "bench/explain/counter_watch.h"
#include "bench/flow.h"
#include "load/generators.h"
#include "load/responders.h"

namespace rackgauge {

// Asks an end to keep counters and gaps.
struct Observing {
  Nanos warmup = 0;
  CpuList peers_cpus;  // Of the other end's workers, if they are on this host.
};

// The threads of one end during one step: those that answer, from the start, and those that offer load.
class StepWorkers {
 public:
  StepWorkers(const Machine& machine, const Workload& workload, const Flow& inbound, const Flow& outbound,
              const StepParams& params, bool oversubscribed, const std::optional<Observing>& observing);

  // The other end must be answering by now.
  void generate(const Flow& outbound, const StepSchedule& schedule);

  std::optional<Generators>& generators() { return generators_; }
  bool is_generating();
  // Readable once the load has ended, or a worker has failed.
  int wake_fd();
  std::optional<Error> first_fault();
  void set_oversubscribed(bool oversubscribed);

  // Returns the operations that this end's workers answered, if it has any.
  std::optional<uint64_t> stop_answering();

  // Before any of the workers is stopped.
  void stop_observing();
  // These two come after stop_observing(), and stats() last. It takes the answering workers' gaps, so call it once.
  control::EndStats stats(const Window& window);
  // Stops the load. The workers' times count from the start of the window, on CLOCK_MONOTONIC. None if this end offers
  // no load, or its window had not opened.
  std::optional<Measurement> finish_load();

 private:
  ThreadRegistry* registry() { return counters_ ? &counters_->registry() : nullptr; }

  const Machine& machine_;
  bool oversubscribed_;
  StepParams params_;
  ClockMap to_monotonic_;
  CpuList answering_cpus_;
  CpuList offering_cpus_;
  LoadSpec offered_;
  std::optional<CounterWatch> counters_;
  std::optional<CulpritWatch> culprits_;
  std::vector<WorkerCulprits> offering_culprits_;  // On CLOCK_MONOTONIC.
  std::optional<Responders> responders_;
  std::optional<Generators> generators_;
};

}  // namespace rackgauge
