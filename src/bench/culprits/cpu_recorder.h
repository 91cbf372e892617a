#pragma once

#include <thread>

#include "base/topology.h"
#include "base/wait.h"
#include "bench/culprits/occupancy.h"
#include "bench/culprits/process_names.h"
#include "load/thread_registry.h"

namespace rackgauge {

// Records who runs on some CPUs during one step. Its thread wakes only for a full batch of records, or once a second,
// since it may have to share a CPU with a worker.
class CpuRecorder {
 public:
  enum class Method {
    kSwitches,
    // For workers that leave their CPUs for each operation. The records of those switches would add a tenth to a round
    // trip over loopback, and the kernel cannot leave them out.
    kSamples,
  };

  CpuRecorder(const std::set<unsigned>& cpus, Method method, const Topology& topology,
              std::optional<unsigned> spare_cpu);
  CpuRecorder(const CpuRecorder&) = delete;
  CpuRecorder& operator=(const CpuRecorder&) = delete;
  ~CpuRecorder() { join(); }

  // Before the workers start. The registry must outlive this.
  void follow_workers(const ThreadRegistry& workers) { workers_ = &workers; }

  // Call it once. It has the CPUs that could be recorded.
  std::map<unsigned, Occupancy> finish();
  // Why the others could not, and what to do about it.
  const std::string& refusal() const { return refusal_; }

 private:
  struct RecordedCpu {
    unsigned number;
    Fd event;
    cpu::RecordRing ring;
    OccupancyBuilder builder;
  };

  void open(unsigned cpu, size_t capacity);
  void follow();
  void drain();
  void join();

  ProcessNames& names_ = ProcessNames::of_this_process();
  perf_event_attr attributes_;
  std::atomic<const ThreadRegistry*> workers_ = nullptr;
  std::vector<RecordedCpu> cpus_;
  std::string refusal_;
  Event stopping_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace rackgauge
