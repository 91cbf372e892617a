#pragma once

#include "bench/conclude_step.h"
#include "bench/remote/remote.h"
#include "bench/server/server.h"
#include "bench/step_workers.h"
#include "result/bench/result.h"

namespace rackgauge {

// The end that leads a run: one set of connections, over which any number of steps run.
class Client {
 public:
  // The share of the window that is over; none during the warm-up.
  using OnProgress = std::function<void(std::optional<double>)>;

  Client(const Machine& machine, const Plan& plan, Connector& connector = Connector::standard())
      : machine_(machine), plan_(plan), connector_(connector), cpu_ledger_(machine.topology) {}

  // Starts or finds the peers, and connects every worker.
  void connect();
  StepResult run_step(const StepRequest& request, const OnProgress& on_progress);
  // One of these tells the peers that the run is over.
  void finish(const StepResult& last);
  void abandon(const Error& reason);

  // These hold whatever is known so far, also after a call has thrown.
  const std::optional<PeerInfo>& peer() const { return peer_; }
  const Placement& placement() const { return placement_; }
  const LinkFacts& link() const { return link_; }
  Phase phase() const { return phase_; }
  const std::optional<StepResult>& unfinished_step() const { return unfinished_step_; }

 private:
  // What the server saw of a step.
  struct ServerView {
    EndCounters counters;
    std::optional<std::vector<Gaps>> gaps;  // None if it cannot be observed.
  };

  LinkSpec link_spec() const { return plan_.link_spec(machine_.files); }
  void check_memory() const;
  void check_adapter(const PeerPlan& target);
  void connect_to_server(const PeerPlan& target, Nanos timeout);
  void place_workers();
  void watch(StepWorkers& workers, StepCircumstances& circumstances, const OnProgress& on_progress);
  void end_step(StepWorkers& workers, std::optional<Measurement>& measurement, StepCircumstances& circumstances);
  StepResult conclude(const StepRequest& request, Measurement& measurement,
                      const StepCircumstances& circumstances) const;
  std::optional<ClockPair> compare_clocks();
  ServerView fetch_server_view(StepResult& step, const std::optional<ClockPair>& clocks_before);
  void explain(StepResult& step, Measurement& measurement, StepWorkers& workers, const ServerView& server) const;
  std::pair<EndWorkers, EndWorkers> workers_of_both_ends(const StepResult& step, const EndCounters& client,
                                                         const EndCounters& server) const;
  bool oversubscribed() const;

  const Machine& machine_;
  const Plan& plan_;
  Connector& connector_;
  Phase phase_ = Phase::kSetup;
  std::optional<PeerInfo> peer_;
  Placement placement_;
  LinkFacts link_;
  std::optional<StepResult> unfinished_step_;

  CpuLedger cpu_ledger_;
  std::optional<CpuLedger::Lease> cpu_lease_;  // Unless a server on this host places our workers.
  std::optional<OwnPeer> own_peer_;
  std::vector<std::unique_ptr<Remote>> remotes_;
  Flow outbound_;
  Flow inbound_;
  CpuList peer_answering_cpus_;
  CpuList peer_offering_cpus_;
};

}  // namespace rackgauge
