#include "mesh/job/path_run.h"

#include <algorithm>
#include <future>

#include "bench/client.h"
#include "bench/search/auto_sweep.h"
#include "bench/search/slo_search.h"

namespace rackgauge::mesh {
namespace {

constexpr double kPacketBytes = 1500;
// The load runs on for this long, so that a window that opened a little later is contended to its end.
constexpr Nanos kOverhang = 25 * kMillisecond;

Plan aimed(Plan plan, const MeshPlan& mesh, const std::string& secret, const Order& order) {
  plan.peer = {.host = order.theirs.address, .port = order.port, .token = secret};
  if (order.crowded && !mesh.wait_is_given) plan.workload.wait = WaitMode::kSleep;
  if (order.together || mesh.probe == Probe::kBeside) plan.cooldown = kOverhang;
  if (order.bind) plan.device = order.ours.device;
  if (!plan.workload.transport->has_adapters()) return plan;
  Tuning& tuning = plan.workload.tuning;
  if (!order.theirs.device.empty()) tuning.set("peer-device", order.theirs.device);
  if (order.ours.number != 0) tuning.set("ib-port", std::to_string(order.ours.number));
  if (order.theirs.number != 0) tuning.set("peer-ib-port", std::to_string(order.theirs.number));
  return plan;
}

float sum_of(const EndCounters& counters, std::initializer_list<std::string_view> names) {
  std::optional<double> sum;
  for (const CounterFigure& figure : counters) {
    if (figure.total && std::ranges::count(names, figure.name) > 0) sum = sum.value_or(0) + *figure.total;
  }
  return sum ? static_cast<float>(*sum) : kUnmeasured;
}

EndSigns signs_of(const EndCounters& counters, const StepResult& step, bool rdma) {
  return {sum_of(counters, {"run_queue_wait_ns", "steal_ns"}) / static_cast<float>(step.window * step.threads()),
          sum_of(counters, {rdma ? "rdma_retransmits" : "tcp_retransmits"}),
          sum_of(counters, {rdma ? "rdma_drops" : "network_drops"}),
          sum_of(counters, {"rdma_cnp_sent", "rdma_cnp_handled", "rdma_ecn_marked"})};
}

class PathRun {
 public:
  PathRun(const Machine& machine, const MeshPlan& mesh, const std::string& secret, const Order& order,
          const PathHooks& hooks)
      : machine_(machine),
        probe_(mesh.probe),
        path_(order.path),
        hooks_(hooks),
        plan_(aimed(mesh.load, mesh, secret, order)),
        echo_plan_(aimed(mesh.echoes, mesh, secret, order)),
        load_(machine, plan_) {}

  Report run() && {
    try {
      if (probe_ == Probe::kBefore) probe_idle_link();
      load_.connect();
      if (probe_ == Probe::kBeside) connect_probe_beside_load();
      for (const uint64_t size : plan_.sizes) measure(size);
      load_.finish({});
      if (echoes_) echoes_->finish({});
    } catch (const std::exception& exception) {
      const Error error = as_error(exception);
      add_failure(error);
      load_.abandon(error);
      if (echoes_) echoes_->abandon(error);
    }
    return std::move(report_);
  }

 private:
  StepResult run_echoes() {
    const uint64_t size = echo_plan_.sizes.front();
    return echoes_->run_step({.size = size, .rate = echo_plan_.single_rate(size)}, [](std::optional<double>) {}).result;
  }

  void probe_idle_link() {
    echoes_.emplace(machine_, echo_plan_).connect();
    hooks_.before_step();
    echoed_ = run_echoes();
    echoes_->finish({});
    echoes_.reset();
  }

  void connect_probe_beside_load() {
    const CpuList& taken = load_.placement().client;
    const bool server_places_both = machine_.host.shares_kernel_with(*load_.peer()->host);
    const CpuList& cpus = machine_.topology.available();
    const auto free = std::ranges::find_if(cpus, [&](unsigned cpu) { return std::ranges::count(taken, cpu) == 0; });
    echo_plan_.cpus = free != cpus.end() && !server_places_both ? CpuList{*free} : CpuList();
    echoes_.emplace(machine_, echo_plan_).connect();
  }

  StepResult run_step(const StepRequest& request) {
    hooks_.before_step();
    std::future<StepResult> beside;
    if (probe_ == Probe::kBeside) beside = std::async(std::launch::async, [this] { return run_echoes(); });
    StepResult step = load_.run_step(request, [&](std::optional<double>) { hooks_.progressed(); }).result;
    if (beside.valid()) echoed_ = beside.get();
    return step;
  }

  void measure(uint64_t size) {
    if (plan_.procedure == Procedure::kSloSearch) return search(size);
    const bool automatic = plan_.procedure == Procedure::kAutoSweep;
    const StepRunner run_and_add = [&](StepRole role, std::optional<double> rate) {
      StepResult step = run_step({role, size, rate});
      Cell& cell = add(step);
      cell.compare_bandwidth = !automatic || role == StepRole::kPeak;
      cell.compare_latency = role != StepRole::kSweep || (!automatic && rate == std::ranges::min(plan_.rates));
      return step;
    };
    if (automatic) return sweep_automatically(run_and_add);
    if (plan_.procedure == Procedure::kSingle) {
      run_and_add(StepRole::kSingle, plan_.single_rate(size));
    } else {
      for (const double rate : plan_.rates) run_and_add(StepRole::kSweep, rate);
    }
  }

  // The cell is the step that confirmed the rate.
  void search(uint64_t size) {
    StepResult last;
    const bool found = search_for_slo(*plan_.slo, [&](StepRole role, std::optional<double> rate) {
      return last = run_step({role, size, rate});
    });
    add(last).compare_latency = false;
    if (!found) report_.notes.back() = "no rate keeps " + plan_.slo->text();
  }

  Cell& add_cell(std::string note) {
    report_.notes.push_back(std::move(note));
    return report_.cells.emplace_back(Cell{.path = path_, .step = static_cast<uint16_t>(report_.cells.size())});
  }

  Cell& add(const StepResult& step) {
    const StepResult& timed = echoed_ ? *echoed_ : step;
    const auto missed = std::ranges::find_if(plan_.requirements, [&](const Requirement& requirement) {
      return !requirement.met_by(requirement.needs_latency() ? timed : step);
    });
    Cell& cell = add_cell(missed == plan_.requirements.end() ? "" : "misses " + missed->text());
    cell.size = step.request.size;
    cell.target_ops_per_s = static_cast<float>(step.target_ops_per_s().value_or(kUnmeasured));
    cell.bytes_per_s = static_cast<float>(step.bytes_per_s());
    if (const Distribution& response = timed.latencies.response; !response.empty()) {
      cell.p50 = static_cast<float>(response.percentile(50));
      cell.p99 = static_cast<float>(response.percentile(99));
    }
    for (const Flag flag : step.flags) cell.flags |= 1U << static_cast<unsigned>(flag);
    for (size_t cause = 0; step.tail && cause < kCauses.size(); ++cause)
      cell.tail_percent[cause] = static_cast<uint8_t>(std::lround(100 * step.tail->shares.parts[cause]));
    const bool rdma = plan_.workload.transport->has_adapters();
    cell.sender = signs_of(step.client_counters, step, rdma);
    cell.receiver = signs_of(step.server_counters, step, rdma);
    const double packets = static_cast<double>(step.ops) * std::ceil(cell.size / kPacketBytes);
    cell.resent = (cell.sender.retransmits + cell.receiver.retransmits) / static_cast<float>(std::max(packets, 1.0));
    return cell;
  }

  void add_failure(const Error& error) {
    CellStatus status = CellStatus::kFailed;
    if (error.code() == ErrorCode::kTimeout) status = CellStatus::kTimeout;
    if (error.code() == ErrorCode::kUnreachable) status = CellStatus::kUnreachable;
    add_cell(error.what()).status = status;
  }

  const Machine& machine_;
  Probe probe_;
  Path path_;
  const PathHooks& hooks_;
  Plan plan_;
  Plan echo_plan_;
  Client load_;
  std::optional<Client> echoes_;
  std::optional<StepResult> echoed_;
  Report report_;
};

}  // namespace

Report run_path(const Machine& machine, const MeshPlan& plan, const std::string& secret, const Order& order,
                const PathHooks& hooks) {
  return PathRun(machine, plan, secret, order, hooks).run();
}

}  // namespace rackgauge::mesh
