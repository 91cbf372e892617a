#include "base/socket.h"
#include "bench/plan_options.h"
#include "bench/run.h"
#include "compat/cpu_util.h"
#include "compat/socket_bridge.h"
#include "compat/test.h"
#include "view/text/print.h"

namespace rackgauge::compat {
namespace {

// A NUMA node is only preferred: it may have no memory, or none of the CPUs that this process may use.
void remark_on_missed_node(RunEnd end, const EndNuma& numa, DropInResult& result) {
  const std::optional<int> node = parse_number<int>(numa.requested);
  if (!node) return;
  const EndNuma::Nodes asked = {*node};
  if (numa.worker_nodes.value_or(asked) == asked && numa.buffer_nodes.value_or(asked) == asked) return;
  result.remarks.push_back(
      unapplied_notice(flag("--numa-node"), fmt::format("the {} has its {}", name_of(kRunEnds, end), numa.describe())));
}

// Reaches the servers in the tools' own ways, and turns each step into a row at both ends.
class DropInClient final : public RunHooks, public Observer {
 public:
  DropInClient(const SystemFiles& files, const DropInPlan& plan, const BenchResult& run, DropInResult& result,
               Observer& observer)
      : files_(files), plan_(plan), run_(run), result_(result), observer_(observer) {}

  unsigned servers() const override { return plan_.peers; }

  std::unique_ptr<Remote> connect(const PeerPlan& peer, Nanos timeout, const std::string& interface) override {
    Fd socket = open_control(peer, Deadline::after(timeout));
    if (!bridge_ && plan_.stock_server != PeerKind::kRackgauge && answers_as_perftest(socket, timeout))
      return make_perftest_server(std::move(socket), plan_.stock_server, timeout, plan_.format.unit.bytes);
    std::unique_ptr<Remote> server = make_control_client(std::move(socket), timeout, interface, plan_.test);
    our_servers_.push_back(server.get());
    return server;
  }

  std::string how_to_start_a_server(const Plan& plan) const override {
    return plan.workload.tuning.has("rdma-cm")
               ? "start rackgauge's server there first: perftest's own, with -R, does not listen on TCP"
               : "start the server there first; check the port and firewalls";
  }

  const StepResult& run_step(StepRequest request, const RunOneStep& run) override {
    if (plan_.rate_limit) request.rate = plan_.rate_limit->ops_per_s(request.size);
    for (uint64_t rows = 1;; ++rows, request.role = StepRole::kRepeat) {
      std::optional<CpuUtilMeter> cpu_util;
      if (plan_.format.has_cpu_util) {
        const StepSchedule schedule = plan_.bench.schedule_for(request);
        cpu_util.emplace(files_, schedule.warmup, schedule.load.duration);
      }
      const StepResult& step = run(request);
      Row row = Row::of(step, plan_.convention);
      if (cpu_util) row.cpu_util = cpu_util->finish();
      result_.add(plan_, row);
      observer_.result_grew();
      for (Remote* server : our_servers_) server->send_note(row.to_note());
      if (rows == plan_.rows_per_size) return step;
    }
  }

  // The tools print a row as each step ends.
  bool sweeps_in_turns() const override { return false; }

  // The first call says that the ends are connected.
  void result_grew() override {
    if (result_.link) return;
    result_.link = {run_.link, run_.link_is_simulated};
    observer_.result_grew();
  }

 private:
  Fd open_control(const PeerPlan& peer, Deadline deadline) {
    const uint16_t port = peer.port.value_or(kDefaultPort);
    if (plan_.control_over_fabric) {
      const Transport& transport = *plan_.bench.workload.transport;
      return bridge_.emplace(transport.open_fabric_stream({plan_.local_address, peer.host, port}, deadline))
          .take_socket();
    }
    std::optional<Address> source;
    if (!plan_.local_address.empty()) source = Address::resolve(plan_.local_address, 0, deadline).front();
    return connect_to(Address::resolve(peer.host, port, deadline), deadline, {.source = source});
  }

  const SystemFiles& files_;
  const DropInPlan& plan_;
  const BenchResult& run_;
  DropInResult& result_;
  Observer& observer_;
  std::optional<SocketBridge> bridge_;  // It outlives the run, so that it passes on the last message.
  std::vector<Remote*> our_servers_;    // The run owns them. perftest's own server takes no notes.
};

}  // namespace

void run_client(const Machine& machine, const DropInPlan& plan, DropInResult& result, Observer& observer) {
  BenchResult run;
  DropInClient client(machine.files, plan, run, result, observer);
  run_bench(machine, plan.bench, run, client, client);
  if (plan.format.lists_samples()) {
    for (size_t index = 0; index < result.rows.size(); ++index)
      result.rows[index].samples = std::move(run.steps[index].every_response);
  }
  result.status = run.status;
  result.error = run.error;
  for (const RunEnd end : {RunEnd::kClient, RunEnd::kServer}) {
    if (const std::optional<EndNuma>& numa = run.numa[end]) remark_on_missed_node(end, *numa, result);
  }
  if (std::ranges::any_of(run.steps, [](const StepResult& step) { return step.has(Flag::kOversubscribed); }))
    result.remarks.emplace_back("workers outnumbered their CPUs, so the figures include waiting for one");
  if (plan.bench.procedure == Procedure::kSingle) return;
  for (const Curve& curve : run.curves) result.remarks.emplace_back(trim(curve_text(run, curve, {})));
}

}  // namespace rackgauge::compat
