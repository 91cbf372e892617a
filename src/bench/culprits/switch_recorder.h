#pragma once

#include <thread>

#include "base/topology.h"
#include "base/wait.h"
#include "bench/culprits/occupancy.h"
#include "bench/culprits/switch_events.h"
#include "load/thread_registry.h"

namespace rackgauge {

// Records the context switches on some CPUs during one step. Its thread wakes only for a full batch of records, or
// once a second, since it may have to share a CPU with a worker.
class SwitchRecorder {
 public:
  SwitchRecorder(const std::set<unsigned>& cpus, const Topology& topology, std::optional<unsigned> spare_cpu);
  SwitchRecorder(const SwitchRecorder&) = delete;
  SwitchRecorder& operator=(const SwitchRecorder&) = delete;
  ~SwitchRecorder();

  // Before the workers start. The registry must outlive this.
  void follow_workers(const ThreadRegistry& workers) { workers_ = &workers; }

  // Call it once. It has the CPUs that could be recorded.
  std::map<unsigned, Occupancy> finish();
  // Why the others could not, and what to do about it.
  const std::string& refusal() const { return refusal_; }

 private:
  struct RecordedCpu {
    SwitchRing ring;
    OccupancyBuilder builder;
  };

  void follow();
  void drain();
  void join();

  SwitchEvents& events_ = SwitchEvents::of_this_process();
  std::atomic<const ThreadRegistry*> workers_ = nullptr;
  std::vector<RecordedCpu> cpus_;
  std::string refusal_;
  Event stopping_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace rackgauge
