#pragma once

#include "base/machine.h"
#include "load/loss_detector.h"
#include "load/measurement.h"
#include "load/thread_registry.h"
#include "load/worker_pool.h"
#include "transport/transport.h"

namespace rackgauge {

// The workers that offer one step's load: a warm-up, drained and forgotten, the window, and perhaps a cool-down.
// They start when this is made. With a registry they join it, and keep their gaps and slow operations.
class Generators {
 public:
  Generators(const Machine& machine, std::vector<std::unique_ptr<Initiator>> links, const CpuList& cpus,
             const StepSchedule& schedule, bool oversubscribed, ThreadRegistry* observed);

  WorkerPool& pool() { return pool_; }

  // Takes over the intervals that have ended. Call a few times a second.
  void collect();

  // How much of the window is over, from 0 to 1; none during the warm-up.
  std::optional<double> progress() const;
  // That, and the seconds that have ended since the last call.
  LoadProgress take_progress();

  // Stops workers that are still running. None if the window had not opened.
  std::optional<Measurement> finish();
  // Each worker's, after finish().
  std::vector<OpStamps> take_stamps(size_t worker) { return workers_[worker].link->take_stamps(); }

 private:
  struct Worker {
    std::unique_ptr<Initiator> link;
    std::optional<LossDetector> losses;
    uint64_t next_op = 0;
    IntervalMailbox mailbox;
    std::optional<Recorder> recorder;
    WorkerMeasurement measurement;
    Nanos warmup_silence = 0;
    Distribution warmup_service;
    std::optional<size_t> place_in_registry;
  };

  void work(unsigned index);
  void run_unmeasured(unsigned index, Nanos length, Recorder& recorder, WorkerBarrier& gate);
  void join_registry(Worker& worker);
  void throw_if_failed(unsigned index, const WindowOutcome& outcome) const;
  WindowOutcome run_one_window(unsigned index, const LoadSpec& load, Recorder& recorder, WorkerBarrier& gate);

  Clock clock_;
  ThreadRegistry* registry_;
  StepSchedule schedule_;
  std::vector<Worker> workers_;
  WorkerBarrier warmup_gate_;
  WorkerBarrier window_gate_;
  WorkerBarrier cooldown_gate_;
  IntervalSeries series_;
  SecondsTally seconds_;
  uint64_t collected_ops_ = 0;
  WorkerPool pool_;  // Last, so that the threads end before what they use.
};

}  // namespace rackgauge
