#include "link/job.h"

#include "bench/load_syntax.h"
#include "bench/path/probe_connection.h"
#include "bench/path/probe_path.h"
#include "bench/peer_options.h"
#include "bench/plan_options.h"
#include "bench/remote/ssh_server.h"
#include "bench/run.h"
#include "bench/server/server.h"
#include "link/stages.h"
#include "result/link/evidence.h"

namespace rackgauge::link {
namespace {

// These options tune one kind of operation or of waiting. `link` chooses both itself, so it does not offer them.
constexpr std::array kOptionsOfOneLoad = {"--echo-by",       "--acknowledge",         "--signal-every", "--pieces",
                                          "--event-timeout", "--queues-per-receiver", "--immediate",    "--no-offload"};

Plan plan_for(Plan plan, const RunRequest& request) {
  Workload& workload = plan.workload;
  // An unreliable mode carries only sends.
  const Op filling_op =
      workload.tuning.text("link-mode").starts_with('u') ? Op::kSend : workload.transport->capabilities.bandwidth_op;
  workload.op = request.stage == LinkStage::kIdle ? Op::kEcho : filling_op;
  workload.threads = request.load.threads;
  workload.depth = request.load.depth;
  workload.reverse = request.from == RunEnd::kServer;
  workload.wait = request.workers_spin ? WaitMode::kSpin : WaitMode::kSleep;
  plan.mode.reset();
  plan.sizes = {request.load.size};
  plan.explains = true;
  if (request.load.ops_per_s) plan.rates = {*request.load.ops_per_s};
  if (request.stage == LinkStage::kCurve) plan.procedure = Procedure::kAutoSweep;
  plan.warmup = request.warmup;
  plan.duration = plan.sweep_duration = request.duration;
  complete(plan);
  return plan;
}

// Makes the runs against a real server, and passes on their progress.
class BenchRig final : public LinkRig, private Observer {
 public:
  BenchRig(const Machine& machine, Plan ends, LinkResult& result, Observer& observer)
      : machine_(machine), ends_(std::move(ends)), result_(result), observer_(observer) {
    if (ends_.peer.uses_ssh()) {
      ends_.peer = ssh_server_.emplace(ends_.peer, ends_.workload.timeout, observer).plan();
    } else if (ends_.peer.host.empty()) {
      ends_.peer = own_peer_.emplace(machine, ends_.peer).plan();
    }
    start_ = monotonic_ns();
  }

  Nanos elapsed() const override { return monotonic_ns() - start_; }

  void run(const RunRequest& request, Nanos cut_off) override {
    cut_off_ = cut_off;
    was_cut_off_ = false;
    doing_ = fmt::format("{} {}", name_of(kLinkStages, request.stage), direction_words(request.from));
    LinkRun made{request.stage, request.from};
    BenchResult& bench = made.result;
    bench.schema = schema_of(BenchResult::kName);
    RunHooks plain;
    run_bench(machine_, plan_in_time(request), bench, *this, plain);
    if (own_peer_ && bench.peer) bench.peer->own_process = own_peer_->pid();
    if (result_.runs.empty()) {
      result_.peer = bench.peer;
      result_.path.facts = bench.link;
    }
    const BenchResult& kept = result_.runs.emplace_back(std::move(made)).result;
    observer_.result_grew();
    if (!kept.error || was_cut_off_ || is_excused(kept.error->code)) return;
    result_.status = kept.status;
    result_.error = kept.error;
    throw Error(kept.error->message);
  }

  uint64_t survey(Nanos cut_off) override {
    cut_off_ = cut_off;
    if (result_.path.crosses_network) probe(plan_in_time({LinkStage::kIdle, RunEnd::kClient, {1}, 0, kSecond}));
    const Plan filling = plan_for(ends_, {LinkStage::kCapacity, RunEnd::kClient, {1}, 0, kSecond});
    return filling.workload.transport->probe(filling.link_spec(machine_.files));
  }

 private:
  // No wait may outlast the cut-off by much.
  Plan plan_in_time(const RunRequest& request) const {
    constexpr Nanos kGrace = 700 * kMillisecond;
    Plan plan = plan_for(ends_, request);
    plan.workload.timeout = std::min(plan.workload.timeout, std::max<Nanos>(cut_off_ - elapsed(), 0) + kGrace);
    return plan;
  }

  // Whether a failure says nothing new: the time was up, or the link is known to lose packets.
  bool is_excused(ErrorCode code) const {
    return code == ErrorCode::kTimeout && (elapsed() > cut_off_ || shows_loss(result_));
  }

  // Loss can defeat the probes. The runs that follow then name it, and they also find a server that has gone.
  void probe(const Plan& echoes) {
    doing_ = "probing the path's MTU";
    bool server_knows_probes = false;
    try {
      result_.path.ports = ProbeConnection(echoes, echoes.workload.timeout).ports(result_.path, machine_.files);
      server_knows_probes = true;
      probe_path(machine_, echoes, echoes.workload.timeout, result_.path, *this);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted || (!server_knows_probes && !is_excused(error.code()))) throw;
      result_.path.probe_failure = error.what();
    }
  }

  void progress(std::string_view /*what*/, std::optional<double> /*done*/) override {
    was_cut_off_ = elapsed() > cut_off_;
    if (was_cut_off_) throw Error("the time ran out");
    observer_.progress(doing_, std::nullopt);
  }

  const Machine& machine_;
  Plan ends_;
  LinkResult& result_;
  Observer& observer_;
  std::optional<SshServer> ssh_server_;
  std::optional<OwnPeer> own_peer_;
  Nanos start_ = 0;
  Nanos cut_off_ = kNever;
  bool was_cut_off_ = false;
  std::string doing_;
};

}  // namespace

void add_link_options(Options& options, LinkPlan& plan) {
  add_peer_options(options, plan.ends);
  options
      .add("--expect", plan.expected_bytes_per_s, Parser<double>{"RATE", parse_expected_rate},
           "The line rate that both directions must have, such as 25Gbit/s")
      .with_default("the slower port's rate");
  add_numa_options(options, plan.ends);
  add_transport_options(options, plan.ends.workload.tuning);
  for (const char* name : kOptionsOfOneLoad) options.remove(name);
}

void complete_link_plan(LinkPlan& plan, const Options& options) {
  Plan& ends = plan.ends;
  complete_peer_options(ends, options);
  complete(ends);
  refuse_if(ends.workload.completion_source() == CompletionSource::kNowhere,
            fmt::format("--transport {} has no other end, so there is no link to judge", ends.workload.transport->name),
            "choose another transport");
  const Capabilities& transport = ends.workload.transport->capabilities;
  refuse_if(transport.uses_kernel_network() && !transport.uses_tcp,
            fmt::format("link judges an IP path only over tcp, not over --transport {}", ends.workload.transport->name),
            "leave out --transport; to count lost datagrams, use 'rackgauge bench'");
  plan_for(ends, {LinkStage::kCapacity, RunEnd::kServer, first_load({}), 0, kSecond});
}

void run_link(const Machine& machine, const LinkPlan& plan, LinkResult& result, Observer& observer) {
  const Transport& transport = *plan.ends.workload.transport;
  result.host = machine.host;
  result.path = {std::string(transport.name), transport.capabilities.crosses_network(),
                 transport.capabilities.uses_tcp};
  if (plan.expected_bytes_per_s) result.expected_bits_per_s = 8 * *plan.expected_bytes_per_s;
  try {
    BenchRig rig(machine, plan.ends, result, observer);
    measure_link(rig, result);
  } catch (const std::exception& exception) {
    result.fail(as_error(exception), result.runs.empty() ? Phase::kConnect : Phase::kSetup);
  }
  analyse(result);
  // Runs with more threads put more workers on other NUMA nodes, so the note is about the worst run.
  const auto far_workers = [](const LinkRun& run) {
    const auto& [client, server] = run.result.numa;
    return uint64_t{client ? client->far_workers : 0} + (server ? server->far_workers : 0);
  };
  if (!result.runs.empty()) note_far_workers(std::ranges::max_element(result.runs, {}, far_workers)->result, result);
}

}  // namespace rackgauge::link
