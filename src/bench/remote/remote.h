#pragma once

#include <memory>
#include <optional>

#include "bench/control/messages.h"
#include "bench/explain/clock_map.h"
#include "bench/explain/server_stats.h"
#include "bench/plan.h"
#include "load/measurement.h"

namespace rackgauge {

// The other end of a run, as the client sees it: our own server, or another tool's. Every call has a
// deadline, and throws if the other end has failed.
class Remote : public Peer {
 public:
  virtual HostInfo greet(const std::string& token) = 0;
  virtual Placement configure(const control::Configure& request) = 0;
  // All connections have been made.
  virtual void finish_setup() {}

  virtual void begin_step(const control::BeginStep& /*step*/) {}
  // Checks on the other end until `until` passes or `wake_fd` becomes readable.
  virtual void watch(Deadline until, int wake_fd) = 0;
  // What it last said.
  virtual control::Status status() const { return {}; }

  struct StepReport {
    std::optional<uint64_t> served;          // If it has workers that answer.
    std::optional<Measurement> measurement;  // If it offered load too.
  };
  virtual StepReport end_step() { return {}; }
  // From its CLOCK_MONOTONIC to ours, by the quickest of that many exchanges. Nothing if it cannot be observed.
  virtual std::optional<ClockPair> compare_clocks(unsigned /*exchanges*/) { return std::nullopt; }
  // Of the last step, if it can be observed. `window` is on its clock.
  virtual EndStats review(const Window& /*window*/) { return {}; }
  // For its user to see.
  virtual void show(const std::string& /*note*/) {}

  // A worker sees only that its connection broke. This throws the other end's reason if it gives one, else `fault`.
  [[noreturn]] virtual void throw_first_cause(const Error& fault) { throw Error(fault); }

  // One of these ends the run. Neither throws: the results do not depend on being heard.
  virtual void finish(const StepResult& last) = 0;
  virtual void abandon(const Error& /*reason*/) {}
};

// Connects to `peer`, retrying until the timeout. Data connections go through `interface`, if one is named.
std::unique_ptr<Remote> reach_remote(const PeerPlan& peer, const Workload& workload, const std::string& interface);

}  // namespace rackgauge
