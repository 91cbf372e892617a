#pragma once

#include "bench/conclude_step.h"
#include "bench/measured_step.h"
#include "bench/numa_site.h"
#include "bench/remote/remote.h"
#include "bench/server/server.h"
#include "bench/step_workers.h"
#include "result/bench/result.h"

namespace rackgauge {

// The end that leads a run: one set of connections, over which any number of steps run.
class Client {
 public:
  // Called a few times a second, for each end that offers load.
  using OnProgress = std::function<void(RunEnd from, const LoadProgress& progress)>;

  Client(const Machine& machine, const Plan& plan, Connector& connector = Connector::standard())
      : machine_(machine), plan_(plan), connector_(connector), cpu_ledger_(std::make_shared<CpuLedger>(machine)) {}
  // For runs at the same time, whose workers are to avoid each other.
  Client(const Machine& machine, const Plan& plan, std::shared_ptr<CpuLedger> ledger)
      : machine_(machine), plan_(plan), connector_(Connector::standard()), cpu_ledger_(std::move(ledger)) {}

  // Starts or finds the peers, and connects every worker.
  void connect();
  StepResult run_step(const StepRequest& request, const OnProgress& on_progress) {
    return measure(request, std::nullopt, on_progress).conclude();
  }
  // The whole step, or one turn of it.
  MeasuredStep measure(const StepRequest& request, std::optional<Turn> turn, const OnProgress& on_progress);
  // One of these tells the peers that the run is over.
  void finish(const StepResult& last);
  void abandon(const Error& reason);

  // These hold whatever is known so far, also after a call has thrown.
  const std::optional<PeerInfo>& peer() const { return peer_; }
  const Placement& placement() const { return placement_; }
  const BothEnds<std::optional<EndNuma>>& numa() const { return numa_; }
  const LinkFacts& link() const { return link_; }
  Phase phase() const { return phase_; }
  const std::optional<StepResult>& unfinished_step() const { return unfinished_step_; }

 private:
  struct OpenStep;

  LinkSpec link_spec() const { return plan_.link_spec(machine_.files); }
  void check_memory() const;
  void check_adapter(const PeerPlan& target);
  void connect_to_server(const PeerPlan& target, Nanos timeout);
  void place_workers(std::optional<int> numa_node);
  void ask_for_numa(Remote& remote);
  void begin_step(OpenStep& step, const StepSchedule& schedule);
  void watch(OpenStep& step, const OnProgress& on_progress);
  void end_step(OpenStep& step);
  void add_servers_load(OpenStep& step, Measurement theirs) const;
  void conclude(OpenStep& step) const;
  std::optional<ClockPair> compare_clocks();
  void fetch_server_view(OpenStep& step);
  MeasuredStep with_observation(OpenStep& step) const;
  void keep_unfinished(OpenStep& step);
  bool oversubscribed() const;
  bool shares_kernel_with_peer() const;

  const Machine& machine_;
  const Plan& plan_;
  Connector& connector_;
  Phase phase_ = Phase::kSetup;
  std::optional<PeerInfo> peer_;
  Placement placement_;
  BothEnds<std::optional<EndNuma>> numa_;
  LinkFacts link_;
  std::optional<StepResult> unfinished_step_;

  std::shared_ptr<CpuLedger> cpu_ledger_;
  std::optional<CpuLedger::Lease> cpu_lease_;  // Unless a server on this host places our workers.
  std::optional<OwnPeer> own_peer_;
  std::vector<std::unique_ptr<Remote>> remotes_;
  Flow outbound_;
  Flow inbound_;
  CpuList peer_answering_cpus_;
  CpuList peer_offering_cpus_;
};

}  // namespace rackgauge
