#pragma once

#include "bench/control/messages.h"
#include "bench/explain/clock_map.h"
#include "bench/plan.h"

namespace rackgauge {

// The other end of a run, as the client sees it: our own server, or another tool's. Every call has a
// deadline, and throws if the other end has failed.
class Remote : public Peer {
 public:
  virtual HostInfo greet(const std::string& token) = 0;
  // With `cpus`, the other end places our workers too.
  virtual Placement configure(const Plan& plan, const std::optional<CpuRequest>& cpus) = 0;
  // All connections have been made.
  virtual void finish_setup() {}

  virtual void begin_step(const control::BeginStep& /*step*/) {}
  // Checks on the other end until it has news, `until` passes or `wake_fd` becomes readable.
  virtual void watch(Deadline until, int wake_fd) = 0;
  // The other end's latest Status. Its seconds are those that the last watch() heard of.
  virtual control::Status status() const { return {}; }

  struct StepReport {
    std::optional<uint64_t> served;          // If it has workers that answer.
    std::optional<Measurement> measurement;  // If it offered load too.
  };
  virtual StepReport end_step() { return {}; }
  // From its CLOCK_MONOTONIC to ours, by the quickest of that many exchanges. Nothing if it cannot be observed.
  virtual std::optional<ClockPair> compare_clocks(unsigned /*exchanges*/) { return std::nullopt; }
  // Of the last step, if it can be observed. `window` is on its clock.
  virtual control::EndStats stats(const Window& /*window*/) { return {}; }

  // Between steps: text for a drop-in server to show.
  virtual void send_note(const std::string& /*text*/) {}

  // A worker sees only that its connection broke. This throws the other end's reason if it gives one, else `fault`.
  [[noreturn]] virtual void throw_first_cause(const Error& fault) { throw Error(fault); }

  // One of these ends the run. Neither throws: the results do not depend on being heard.
  virtual void finish(const StepResult& last) = 0;
  virtual void abandon(const Error& /*reason*/) {}
};

// How a client reaches its server. The drop-in commands derive from it, for the other ways that their tools have.
class Connector {
 public:
  // This base class, which has no state.
  static Connector& standard();

  virtual ~Connector() = default;

  // How many servers there are, on consecutive ports. Each gets the whole workload.
  virtual unsigned servers() const { return 1; }
  // Tries again until the timeout. Data connections go through `interface`, if one is named.
  virtual std::unique_ptr<Remote> connect(const PeerPlan& peer, Nanos timeout, const std::string& interface);
  // The hint for when nobody answers.
  virtual std::string how_to_start_a_server(const Plan& plan) const;
};

// Our own server, over the control protocol. `test` goes into the Configure message.
std::unique_ptr<Remote> make_control_client(Fd socket, Nanos timeout, std::string interface, std::string test = {});

// Greets a server that may be perftest's or ours, and says which answered.
bool answers_as_perftest(const Fd& socket, Nanos timeout);
// A bandwidth server prints what it is sent, which is in units of `bandwidth_unit` bytes a second.
std::unique_ptr<Remote> make_perftest_server(Fd socket, PeerKind kind, Nanos timeout, double bandwidth_unit = kMiB);

// What the workload has that a perftest server cannot take part in; empty if nothing.
std::string beyond_perftest(const Workload& workload);

}  // namespace rackgauge
