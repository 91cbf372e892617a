#include "bench/run.h"

#include "bench/client.h"
#include "bench/search.h"

namespace rackgauge {
namespace {

class BenchRun {
 public:
  BenchRun(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer, RunHooks& hooks)
      : plan_(plan), result_(result), observer_(observer), hooks_(hooks), client_(machine, plan, hooks) {}

  void run() {
    try {
      connect();
      for (const uint64_t size : plan_.sizes) {
        result_.curves.push_back(
            measure_curve(plan_, result_.steps, size, [&](StepRole role, std::optional<double> rate) {
              return run_step({.role = role, .size = size, .rate = rate});
            }));
      }
      repeat_steps();
    } catch (const std::exception& exception) {
      const Error error = as_error(exception);
      result_.peer = client_.peer();
      result_.unfinished_step = client_.unfinished_step();
      result_.fail(in_context(error), client_.phase());
      return client_.abandon(error);
    }
    client_.finish(result_.steps.back());
  }

 private:
  void connect() {
    client_.connect();
    is_connected_ = true;
    result_.peer = client_.peer();
    result_.client_cpus = client_.placement().client;
    result_.server_cpus = client_.placement().server;
    result_.link = client_.link().entries;
    result_.link_is_simulated = client_.link().simulated;
    observer_.result_grew();
  }

  // "step 2 of 5, 2.00k ops/s".
  std::string describe_next(const StepRequest& request) const {
    const size_t planned = plan_.sizes.size() * plan_.steps_per_size() * plan_.repeat;
    return fmt::format("step {}{}, {}", result_.steps.size() + 1,
                       plan_.searches() ? "" : fmt::format(" of {}", planned),
                       request.rate ? format_rate(*request.rate * plan_.workload.threads) + " ops/s" : "unpaced");
  }

  const StepResult& run_step(const StepRequest& request) {
    return hooks_.run_step(request, [this](const StepRequest& chosen) -> const StepResult& { return measure(chosen); });
  }

  const StepResult& measure(const StepRequest& request) {
    const std::string name = describe_next(request);
    StepResult step = client_.run_step(
        request, [&](std::optional<double> done) { observer_.progress(done ? name : "warm-up of " + name, done); });
    std::vector<StepResult>& steps = result_.steps;
    if (request.role == StepRole::kRepeat) steps.pop_back();
    if (plan_.procedure != Procedure::kSingle || request.role == StepRole::kPeak) mark_if_overfilled(step, steps);
    steps.push_back(std::move(step));
    observer_.result_grew();
    return steps.back();
  }

  // Whole passes, so that a busy minute does not spoil all the repeats of one step.
  void repeat_steps() {
    const size_t count = result_.steps.size();
    for (uint64_t pass = 1; pass < plan_.repeat; ++pass) {
      for (size_t index = 0; index < count; ++index) {
        StepRequest request = result_.steps[index].request;
        request.pass = pass;
        run_step(request);
      }
    }
  }

  // The error, with the peer, the phase and the step in its text.
  Error in_context(const Error& error) const {
    std::string when(name_of(kPhases, client_.phase()));
    if (is_connected_) when += fmt::format(" (step {})", result_.steps.size() + 1);
    if (error.kind() == ErrorKind::kInterrupted) return Error("interrupted during " + when, {}, error.kind());
    const std::string with_whom = result_.peer ? " with peer " + result_.peer->address : "";
    const bool nobody_there = client_.phase() == Phase::kConnect && error.hint().empty();
    return {fmt::format("the run{} failed during {}: {}", with_whom, when, error.what()),
            nobody_there ? hooks_.how_to_start_a_server(plan_) : error.hint(), error.code()};
  }

  const Plan& plan_;
  BenchResult& result_;
  Observer& observer_;
  RunHooks& hooks_;
  Client client_;
  bool is_connected_ = false;
};

void record_rates(const Plan& plan, PlanRecord& record) {
  if (plan.rates.empty()) return;
  const bool in_bytes = plan.rate_unit == RateUnit::kTotalBytes;
  const bool same_at_every_size = !plan.rates_follow_peak() && (!in_bytes || plan.sizes.size() == 1);
  const uint64_t size = plan.workload.max_size;
  if (plan.procedure == Procedure::kSweep) {
    record.sweep = same_at_every_size ? plan.rates_per_thread(size) : std::vector<double>();
    if (in_bytes) record.sweep_bytes_per_s = plan.rates;
    if (plan.rates_follow_peak()) record.sweep_share_of_peak = plan.rates;
    return;
  }
  if (same_at_every_size) record.ops_per_s_per_thread = plan.single_rate(size);
  if (plan.rate_unit == RateUnit::kTotalOps) record.ops_per_s = plan.rates.front();
  if (in_bytes) record.bytes_per_s = plan.rates.front();
  if (plan.rates_follow_peak()) record.share_of_peak = plan.rates.front();
}

}  // namespace

void run_bench(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer, RunHooks& hooks) {
  result.host = machine.host;
  result.clock_source = machine.clock.source();
  result.plan = record_plan(plan);
  BenchRun(machine, plan, result, observer, hooks).run();
  analyse(result);
}

void run_bench(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer) {
  RunHooks none;
  run_bench(machine, plan, result, observer, none);
}

PlanRecord record_plan(const Plan& plan) {
  const Workload& workload = plan.workload;
  const bool single = plan.procedure == Procedure::kSingle;
  PlanRecord record{.transport = std::string(workload.transport->name),
                    .uses_tcp = workload.transport->capabilities.uses_tcp,
                    .crosses_network = workload.transport->capabilities.crosses_network(),
                    .device = plan.device,
                    .op = std::string(name_of(kOps, workload.op)),
                    .direct_access = workload.completion_source() == CompletionSource::kDirectAccess,
                    .sizes_bytes = plan.sizes,
                    .threads = workload.threads,
                    .mode = std::string(name_of(kModes, plan.mode.value_or(Mode::kSequential))),
                    .depth = workload.depth,
                    .arrival = plan.arrival,
                    .seed = plan.seed,
                    .slo = plan.slo,
                    .require = plan.requirements,
                    .warmup = plan.warmup,
                    .iters = plan.iters,
                    .repeat = plan.repeat,
                    .explain = plan.explains,
                    .bw_only = !plan.timed,
                    .bidirectional = workload.bidirectional,
                    .reverse = workload.reverse,
                    .peer = std::string(name_of(kPeerKinds, plan.peer.kind)),
                    .tuning = {workload.tuning.values().begin(), workload.tuning.values().end()},
                    .verify = workload.verify,
                    .wait = std::string(name_of(kWaitModes, workload.wait)),
                    .timeout = workload.timeout};
  record_rates(plan, record);
  if (plan.procedure == Procedure::kAutoSweep) record.sweep = "auto";
  if ((single && !plan.iters) || plan.slo) record.duration = plan.duration;
  if (!single || plan.rates_follow_peak()) record.sweep_duration = plan.sweep_duration;
  for (const std::string_view metric : split(workload.metrics, ',')) {
    if (!metric.empty()) record.metrics.emplace_back(metric);
  }
  return record;
}

}  // namespace rackgauge
