#include "bench/run.h"

#include "bench/auto_sweep.h"
#include "bench/client.h"
#include "bench/path/probe_path.h"

namespace rackgauge {
namespace {

// A step of this length reports each of its seconds.
constexpr Nanos kShortestLongStep = 2 * kSecond;
constexpr Nanos kBetweenReportsOfASweep = 5 * kSecond;

class BenchRun {
 public:
  BenchRun(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer, RunHooks& hooks)
      : plan_(plan), result_(result), observer_(observer), hooks_(hooks), client_(machine, plan, hooks) {}

  void run() {
    try {
      connect();
      for (const uint64_t size : plan_.sizes) {
        const auto run_one = [&](StepRole role, std::optional<double> rate) {
          return run_step({.role = role, .size = size, .rate = rate});
        };
        result_.curves.push_back(measure_curve(plan_, result_.steps, size, run_one,
                                               [&] { is_in_turns() ? sweep(size) : sweep_in_whole_steps(run_one); }));
        if (is_in_turns()) observer_.result_grew();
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
  bool is_in_turns() const { return plan_.procedure == Procedure::kAutoSweep && hooks_.sweeps_in_turns(); }

  void connect() {
    client_.connect();
    is_connected_ = true;
    result_.peer = client_.peer();
    result_.client_cpus = client_.placement().client;
    result_.server_cpus = client_.placement().server;
    result_.numa = client_.numa();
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
    StepResult step = client_.run_step(request, [&](RunEnd from, const LoadProgress& progress) {
      report_seconds(request, from, progress);
      if (from == RunEnd::kClient || plan_.workload.reverse)
        observer_.progress(progress.done ? name : "warm-up of " + name, progress.done);
    });
    std::vector<StepResult>& steps = result_.steps;
    if (request.role == StepRole::kRepeat) steps.pop_back();
    if (plan_.procedure != Procedure::kSingle || request.role == StepRole::kPeak) mark_if_overfilled(step, steps);
    steps.push_back(std::move(step));
    observer_.result_grew();
    return steps.back();
  }

  // "   12 s   2.00k ops/s   125 KiB/s   1.02 Mbit/s   p99 2.37 ms"
  void report_seconds(const StepRequest& request, RunEnd from, const LoadProgress& progress) {
    if (plan_.schedule_for(request).load.duration < kShortestLongStep) return;
    for (const SecondOfLoad& second : progress.seconds) {
      const double bytes = static_cast<double>(second.ops) * static_cast<double>(request.size);
      std::string line = fmt::format("{:>5} s {:>8} ops/s {:>11}", second.second,
                                     format_rate(static_cast<double>(second.ops)), format_bandwidth(bytes));
      if (plan_.workload.transport->capabilities.crosses_network())
        line += fmt::format(" {:>12}", format_bit_rate(bytes));
      if (const std::optional<uint64_t> p99 = second.p99_ns)
        line += "   p99 " + (*p99 >= kLostInInterval ? "lost" : format_time(static_cast<double>(*p99)));
      if (plan_.workload.server_offers()) line += fmt::format("   from the {}", name_of(kRunEnds, from));
      observer_.report(line);
    }
  }

  // An automatic sweep at one size: the first pass, or a later one that repeats the steps of `first_pass`.
  void sweep(uint64_t size, uint64_t pass = 0, std::span<const StepResult> first_pass = {}) {
    const std::string name = "the sweep at " + format_size(size);
    double steps_done = 0;
    Deadline next_report = Deadline::after(kBetweenReportsOfASweep);
    const TurnRunner run_turn = [&](StepRole role, std::optional<double> rate, std::optional<Turn> turn) {
      const StepRequest request{role, size, rate, pass};
      const auto turns = static_cast<double>(turn.value_or(Turn()).count);
      if (next_report.expired()) {
        observer_.report(fmt::format("{:.0f}% of {} is done", 100 * steps_done / kMaxAutoSweepSteps, name));
        next_report = Deadline::after(kBetweenReportsOfASweep);
      }
      MeasuredStep measured = client_.measure(request, turn, [&](RunEnd from, const LoadProgress& progress) {
        report_seconds(request, from, progress);
        observer_.progress(name, (steps_done + progress.done.value_or(0) / turns) / kMaxAutoSweepSteps);
      });
      steps_done += 1 / turns;
      return measured;
    };
    std::vector<MeasuredStep> steps;
    const auto keep_steps = [&] {
      std::ranges::move(conclude_sweep(std::move(steps)), std::back_inserter(result_.steps));
    };
    try {
      pass == 0 ? sweep_in_turns(run_turn, plan_.sweep_duration, steps) : repeat_in_turns(run_turn, first_pass, steps);
    } catch (const Error&) {
      keep_steps();
      throw;
    }
    keep_steps();
  }

  // Whole passes, so that a busy minute does not spoil all the repeats of one step.
  void repeat_steps() {
    const size_t count = result_.steps.size();
    for (uint64_t pass = 1; pass < plan_.repeat; ++pass) {
      if (is_in_turns()) {
        for (const Curve& curve : result_.curves) sweep(curve.size, pass, result_.steps_of(curve));
        observer_.result_grew();
        continue;
      }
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
  note_far_workers(result, result);
}

void run_bench(const Machine& machine, const Plan& plan, BenchResult& result, Observer& observer) {
  RunHooks none;
  run_bench(machine, plan, result, observer, none);
  look_for_black_hole(machine, plan, result, observer);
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
