#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/machine.h"
#include "load/crew.h"
#include "load/measurement.h"
#include "load/roster.h"
#include "load/start_gate.h"
#include "transport/transport.h"

namespace rackgauge {

// The workers that offer one step's load: a warm-up, drained and forgotten, the window, and perhaps a cool-down.
// They start when this is made. With a roster they join it, and keep their gaps and slow operations.
class Generators {
 public:
  Generators(const Machine& machine, std::vector<std::unique_ptr<Initiator>> links, const CpuList& cpus,
             const Offer& offer, bool crowded, Roster* observed);

  Crew& crew() { return crew_; }

  // Takes over the intervals that have ended. Call a few times a second.
  void collect();

  // How much of the window is over, from 0 to 1; none during the warm-up.
  std::optional<double> progress() const;

  // Stops workers that are still running. None if the window had not opened.
  std::optional<Measurement> finish();

 private:
  struct Worker {
    std::unique_ptr<Initiator> link;
    IntervalMailbox mailbox;
    std::optional<Recorder> recorder;
    WorkerMeasurement measurement;
    Nanos warmup_silence = 0;
    Distribution warmup_service;
    bool is_listed = false;
  };

  void work(unsigned index);
  void run_unmeasured(unsigned index, Nanos length, Recorder& recorder, StartGate& gate);
  void throw_if_failed(unsigned index, const WindowOutcome& outcome) const;
  WindowOutcome run_one_window(unsigned index, const Load& load, Recorder& recorder, StartGate& gate);

  Clock clock_;
  Roster* roster_;
  Load load_;
  Nanos warmup_;
  Nanos cooldown_;
  std::vector<Worker> workers_;
  StartGate warmup_gate_;
  StartGate window_gate_;
  StartGate cooldown_gate_;
  IntervalSeries series_;
  uint64_t collected_ops_ = 0;
  Crew crew_;  // Last, so that the threads end before what they use.
};

}  // namespace rackgauge
