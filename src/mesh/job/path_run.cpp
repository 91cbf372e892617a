#include "mesh/job/path_run.h"

#include <future>

#include "bench/auto_sweep.h"
#include "bench/client.h"
#include "bench/path/probe_path.h"
#include "mesh/job/step_figures.h"

namespace rackgauge::mesh {
namespace {

// TCP resends a lone packet no sooner than this, and an idle link has no other reason to take so long.
constexpr Nanos kShortestResend = 200 * kMillisecond;
// An operation that took this many times the median was held up, and did not merely queue.
constexpr Nanos kHeldUpFactor = 10;
// The load runs on for this long, so that a window that opened a little later is contended to its end.
constexpr Nanos kOverhang = 25 * kMillisecond;

Plan plan_for_path(Plan plan, const MeshPlan& mesh, const std::string& secret, const PathOrder& order) {
  plan.peer = {.host = order.theirs.address, .port = order.port, .token = secret};
  plan.seed = seed_for(order.path, plan.seed);
  if (order.oversubscribed && !mesh.wait_is_given) plan.workload.wait = WaitMode::kSleep;
  if (order.together || mesh.probe == Probe::kBeside) plan.cooldown = kOverhang;
  if (order.bind) plan.device = order.ours.device;
  if (plan.workload.transport->capabilities.devices != DeviceKind::kAdapter) return plan;
  TransportOptions& tuning = plan.workload.tuning;
  if (!order.theirs.device.empty()) tuning.set("peer-device", order.theirs.device);
  if (order.ours.number != 0) tuning.set("ib-port", std::to_string(order.ours.number));
  if (order.theirs.number != 0) tuning.set("peer-ib-port", std::to_string(order.theirs.number));
  return plan;
}

Nanos longest_hold_up(const StepResult& step) {
  const Distribution& service = step.latencies().service;
  if (service.empty()) return 0;
  const auto longest = static_cast<Nanos>(service.max());
  return longest > kHeldUpFactor * static_cast<Nanos>(service.percentile(50)) ? longest : 0;
}

Plan load_for_path(const MeshPlan& mesh, const std::string& secret, const PathOrder& order) {
  Plan plan = plan_for_path(mesh.load, mesh, secret, order);
  plan.workload.threads = order.threads;
  if (!order.ours.memory.empty()) plan.workload.tuning.set("memory", order.ours.memory);
  if (!order.theirs.memory.empty()) plan.workload.tuning.set("peer-memory", order.theirs.memory);
  return plan;
}

PathStatus status_for(const Error& error) {
  if (error.code() == ErrorCode::kTimeout) return PathStatus::kTimeout;
  return error.code() == ErrorCode::kUnreachable ? PathStatus::kUnreachable : PathStatus::kFailed;
}

class PathRun {
 public:
  PathRun(const Machine& machine, const MeshPlan& mesh, const std::string& secret, const CpuList& own_cpus,
          const PathOrder& order, const PathHooks& hooks)
      : machine_(machine),
        probe_(mesh.probe),
        order_(order),
        hooks_(hooks),
        plan_(load_for_path(mesh, secret, order)),
        echo_plan_(plan_for_path(mesh.echoes, mesh, secret, order)),
        cpus_(std::make_shared<CpuLedger>(machine, own_cpus)),
        load_(machine, plan_, cpus_) {
    // Senders that contend overfill queues and wait for each other, and with adapters TCP runs on another network.
    if (!order.together && plan_.workload.transport->capabilities.uses_tcp) outages_.emplace(machine.files);
  }

  PathReport run() && {
    try {
      if (probe_ == Probe::kBefore) probe_idle_link();
      load_.connect();
      report_.numa = load_.numa();
      if (probe_ == Probe::kBeside) connect_probe_beside_load();
      end_phase();
      for (const uint64_t size : plan_.sizes) measure(size);
      load_.finish({});
      if (echoes_) echoes_->finish({});
      end_phase();
      report_.results.front().had_outage = outages_ && outages_->saw_outage();
    } catch (const std::exception& exception) {
      const Error error = as_error(exception);
      add_failure(error);
      load_.abandon(error);
      if (echoes_) echoes_->abandon(error);
    }
    if (order_.seeks_black_hole) seek_black_hole();
    return std::move(report_);
  }

 private:
  // The probes are small at first, so a peer that is cut off altogether costs them only that first wait.
  void seek_black_hole() {
    constexpr Nanos kPatience = 500 * kMillisecond;
    const auto has_stalled = [](const PathResult& result) {
      return result.had_outage || result.status == PathStatus::kTimeout ||
             (result.resent_many && result.resent > kLossFloor);
    };
    if (load_.phase() <= Phase::kSetup || std::ranges::none_of(report_.results, has_stalled)) return;
    LinkPath path;
    Observer silent;
    try {
      hooks_.progressed();
      probe_path(machine_, plan_, std::min(plan_.workload.timeout, kPatience), path, silent);
    } catch (const Error&) {
      // Without evidence, the result stands as it is.
      return;
    }
    std::erase_if(path.probes, [](const PacketSizes& sizes) { return !sizes.is_black_hole(); });
    if (path.probes.empty()) return;
    const uint64_t passed = std::ranges::min(path.probes, {}, &PacketSizes::passed_bytes).passed_bytes;
    for (PathResult& result : report_.results) result.path_mtu = mtu_for(passed);
  }

  void end_phase() {
    if (outages_) outages_->end_phase();
  }

  void end_phase(const Plan& plan, const StepResult& step) {
    const StepSchedule offer = plan.schedule_for(step.request);
    if (outages_)
      outages_->end_phase(offer.warmup + std::min(offer.load.duration, step.window) + offer.cooldown,
                          longest_hold_up(step));
  }

  StepResult run_echoes() {
    const uint64_t size = echo_plan_.sizes.front();
    return echoes_->run_step({.size = size, .rate = echo_plan_.single_rate(size)}, [](RunEnd, const LoadProgress&) {});
  }

  void probe_idle_link() {
    echoes_.emplace(machine_, echo_plan_, cpus_).connect();
    hooks_.before_step();
    echoed_ = run_echoes();
    end_phase(echo_plan_, *echoed_);
    lost_when_idle_ = outages_ && longest_hold_up(*echoed_) >= kShortestResend;
    echoes_->finish({});
    echoes_.reset();
  }

  void connect_probe_beside_load() {
    // Named CPUs are the load's.
    echo_plan_.cpus.clear();
    echoes_.emplace(machine_, echo_plan_, cpus_).connect();
  }

  // Runs a step, and adds it to those of its size.
  const StepResult& run_and_keep_step(PathSteps& steps, const StepRequest& request) {
    hooks_.before_step();
    std::future<StepResult> beside;
    if (probe_ == Probe::kBeside) beside = std::async(std::launch::async, [this] { return run_echoes(); });
    StepResult step = load_.run_step(request, [&](RunEnd, const LoadProgress&) { hooks_.progressed(); });
    if (beside.valid()) echoed_ = beside.get();
    end_phase(plan_, step);
    if (plan_.procedure != Procedure::kSingle) mark_if_overfilled(step, steps.loads);
    steps.probes.push_back(echoed_);
    return steps.loads.emplace_back(std::move(step));
  }

  // `steps` are those of the last results.
  void note_limits(const PathSteps& steps, bool is_automatic_sweep) {
    size_t result = report_.results.size() - steps.loads.size();
    for (LimitCheck& check : check_limits(plan_.requirements, steps, is_automatic_sweep)) {
      report_.results[result].loss_is_unproven = check.loss_is_unproven;
      report_.notes[result++] = std::move(check.missed);
    }
  }

  void measure(uint64_t size) {
    if (plan_.procedure == Procedure::kSloSearch) return search(size);
    const bool automatic = plan_.procedure == Procedure::kAutoSweep;
    const uint16_t first_step = next_step_;
    PathSteps steps;
    const StepRunner run_and_add = [&](StepRole role, std::optional<double> rate) {
      const StepResult& step = run_and_keep_step(steps, {role, size, rate});
      PathResult& result = add(step);
      result.is_peak = role == StepRole::kPeak;
      result.compare_bandwidth = !automatic || result.is_peak;
      result.compare_latency =
          role != StepRole::kSweep || (!automatic && rate == std::ranges::min(plan_.rates_per_thread(size)));
      if (!automatic) note_limits({{step}, {echoed_}}, false);
      return step;
    };
    if (automatic) {
      sweep_in_whole_steps(run_and_add);
      note_limits(steps, true);
      next_step_ = first_step + kMaxAutoSweepSteps;
    } else if (plan_.procedure == Procedure::kSingle) {
      run_and_add(StepRole::kSingle, plan_.single_rate(size));
    } else {
      for (const double rate : plan_.rates_per_thread(size)) run_and_add(StepRole::kSweep, rate);
    }
  }

  // An SLO search reports one step: the one that confirmed the rate.
  void search(uint64_t size) {
    PathSteps steps;
    const bool found = search_for_slo(*plan_.slo, [&](StepRole role, std::optional<double> rate) {
      return run_and_keep_step(steps, {role, size, rate});
    });
    add(steps.loads.back()).compare_latency = false;
    note_limits({{steps.loads.back()}, {std::nullopt}}, false);
    if (!found) report_.notes.back() = "no rate meets " + plan_.slo->text();
  }

  PathResult& add(PathResult result) {
    result.path = order_.path;
    result.step = next_step_++;
    result.is_read = plan_.workload.op == Op::kRead;
    report_.notes.emplace_back();
    report_.culprits.emplace_back();
    return report_.results.emplace_back(result);
  }

  PathResult& add(const StepResult& step) {
    const bool rdma = plan_.workload.transport->capabilities.devices == DeviceKind::kAdapter;
    PathResult result = to_path_result(
        step, echoed_ ? &*echoed_ : nullptr, rdma,
        rdma_packet_payload(std::min(order_.ours.mtu, order_.theirs.mtu), plan_.workload.tuning.number("mtu")));
    const bool was_carried = step.request.rate && step.kept_up() && !order_.together;
    result.lost_without_overload = lost_when_idle_ || (was_carried && !step.overfilled);
    PathResult& added = add(result);
    report_.culprits.back() = PathCulprits::of(step);
    return added;
  }

  // A step that the failure cut short keeps its figures. After a signal that step is valid, and only shorter.
  void add_failure(const Error& error) {
    const auto& unfinished = load_.unfinished_step();
    PathResult& result = unfinished && unfinished->ops > 0 ? add(*unfinished) : add(PathResult());
    result.compare_bandwidth = false;
    if (error.kind() == ErrorKind::kInterrupted && result.size > 0) return;
    result.status = status_for(error);
    report_.notes.back() = error.what();
  }

  const Machine& machine_;
  Probe probe_;
  const PathOrder& order_;
  const PathHooks& hooks_;
  Plan plan_;
  Plan echo_plan_;
  std::shared_ptr<CpuLedger> cpus_;
  Client load_;
  std::optional<Client> echoes_;
  std::optional<StepResult> echoed_;
  std::optional<OutageWatch> outages_;
  bool lost_when_idle_ = false;
  uint16_t next_step_ = 0;
  PathReport report_;
};

}  // namespace

uint64_t seed_for(const Path& path, uint64_t seed) {
  return mix(mix(seed) ^ (uint64_t{path.rail} << 32 | uint64_t{path.from} << 16 | path.to));
}

PathReport run_path(const Machine& machine, const MeshPlan& plan, const std::string& secret, const CpuList& own_cpus,
                    const PathOrder& order, const PathHooks& hooks) {
  return PathRun(machine, plan, secret, own_cpus, order, hooks).run();
}

}  // namespace rackgauge::mesh
