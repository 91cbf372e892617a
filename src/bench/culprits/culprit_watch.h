#pragma once

#include <future>

#include "base/machine.h"
#include "bench/culprits/cpu_recorder.h"
#include "bench/culprits/gap_culprits.h"
#include "sources/source.h"

namespace rackgauge {

// Gathers the evidence on who takes the CPUs of one end's workers during a step. Make it before they start.
class CulpritWatch {
 public:
  // `cpus` has an entry for each worker, as has `peers_cpus` for the other end's if they are on this host.
  // `workers_leave_cpus` says that they sleep or take turns.
  CulpritWatch(const Machine& machine, CpuList cpus, CpuList peers_cpus, bool workers_leave_cpus,
               std::optional<unsigned> spare_cpu);

  // Before the workers start. The registry must outlive this.
  void follow_workers(const ThreadRegistry& workers) {
    workers_ = &workers;
    recorder_.follow_workers(workers);
  }

  // The workers must still be there.
  void stop();

  // These come after stop().
  CpuEvidence evidence_for(unsigned cpu, const Span& window, bool is_paced);
  // With nothing of its workers yet.
  EndCulprits summary() const;

 private:
  struct CpuTimes {
    Nanos busy = 0;
    Nanos steal = 0;
  };
  struct Reading {
    Nanos time = 0;
    std::vector<Throttling> cgroups;
    std::map<unsigned, CpuTimes> cpus;
  };
  struct InterruptTexts {
    std::string hard;
    std::string soft;
  };

  Reading read();
  static InterruptTexts read_interrupts(const SystemFiles& files);
  void read_workers();
  CpuInterrupts interrupts_on(unsigned cpu, Nanos sample_period, bool is_paced);

  const SystemFiles& files_;
  CpuList cpus_;
  CpuList peers_cpus_;
  bool workers_leave_cpus_;
  std::set<unsigned> distinct_cpus_;
  const ThreadRegistry* workers_ = nullptr;
  sources::ScrapeContext in_;
  std::vector<std::filesystem::path> quota_cgroups_;
  CpuRecorder recorder_;
  std::shared_future<InterruptTexts> first_interrupts_;
  std::optional<InterruptTexts> last_interrupts_;
  Reading first_;
  std::optional<Reading> last_;
  Nanos workers_ran_ = 0;
  double workers_sleeps_ = 0;
  std::map<unsigned, Occupancy> occupancies_;
};

}  // namespace rackgauge
