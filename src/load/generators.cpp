#include "load/generators.h"

#include "load/worker_loop.h"

namespace rackgauge {

Generators::Generators(const Machine& machine, std::vector<std::unique_ptr<Initiator>> links, const CpuList& cpus,
                       const StepSchedule& schedule, bool oversubscribed, ThreadRegistry* observed)
    : clock_(machine.clock),
      registry_(observed),
      schedule_(schedule),
      workers_(links.size()),
      warmup_gate_(links.size()),
      window_gate_(links.size(), schedule.earliest_start),
      cooldown_gate_(links.size()),
      pool_(oversubscribed) {
  for (size_t index = 0; index < links.size(); ++index) workers_[index].link = std::move(links[index]);
  pool_.start(machine.topology, cpus, [this](unsigned index) { work(index); });
}

void Generators::work(unsigned index) {
  Worker& worker = workers_[index];
  // Made here so that its memory is near this CPU, and before the warm-up so that no pause follows that.
  worker.recorder.emplace(&worker.mailbox, registry_ != nullptr && schedule_.load.timed ? workers_.size() : 0, index,
                          schedule_.turns, schedule_.traced_ops);
  if (DatagramInitiator* const datagrams = worker.link->as_datagrams())
    worker.losses.emplace(*datagrams, schedule_.load, [clock = clock_] { return clock.now_unordered(); });
  Recorder forgetful(nullptr);
  run_unmeasured(index, schedule_.warmup, forgetful, warmup_gate_);
  if (pool_.signals().stopping()) return;
  worker.warmup_silence = forgetful.stall_meter().longest_silence();
  worker.warmup_service = (schedule_.load.pacing ? forgetful.service() : forgetful.response()).take();
  worker.measurement.outcome = run_one_window(index, schedule_.load, *worker.recorder, window_gate_);
  throw_if_failed(index, worker.measurement.outcome);
  run_unmeasured(index, schedule_.cooldown, forgetful, cooldown_gate_);
}

void Generators::run_unmeasured(unsigned index, Nanos length, Recorder& recorder, WorkerBarrier& gate) {
  if (length == 0 || pool_.signals().stopping()) return;
  LoadSpec load = schedule_.load;
  load.duration = length;
  load.ops = kAnyNumberOfOps;
  const WindowOutcome outcome = run_one_window(index, load, recorder, gate);
  WorkerMeasurement& measurement = workers_[index].measurement;
  measurement.unmeasured_ops += outcome.ops;
  if (outcome.datagrams) measurement.unmeasured_mishaps += outcome.datagrams->lost + outcome.datagrams->duplicates;
  throw_if_failed(index, outcome);
}

WindowOutcome Generators::run_one_window(unsigned index, const LoadSpec& load, Recorder& recorder,
                                         WorkerBarrier& gate) {
  Worker& worker = workers_[index];
  RealTime time{clock_};
  LossDetector* const losses = worker.losses ? &*worker.losses : nullptr;
  const LoopContext<RealTime> context{time, losses != nullptr ? *losses : *worker.link, recorder, pool_.signals(),
                                      losses};
  const WindowOutcome outcome = run_window(context, load, index, workers_.size(), worker.next_op, [&] {
    join_registry(worker);
    return gate.arrive(time, pool_.signals(), load.wait);
  });
  worker.next_op += outcome.ops + outcome.lost();
  return outcome;
}

void Generators::join_registry(Worker& worker) {
  if (registry_ == nullptr || worker.place_in_registry) return;
  const size_t place = worker.place_in_registry.emplace(registry_->add_this_thread());
  registry_->read_own_counters(place);
  worker.recorder->set_interval_hook([this, place] { registry_->read_own_counters(place); });
}

void Generators::throw_if_failed(unsigned index, const WindowOutcome& outcome) const {
  if (outcome.end == WindowOutcome::End::kLinkFailed) throw Error(*workers_[index].link->fault());
  if (outcome.end == WindowOutcome::End::kTimedOut) {
    throw Error(
        fmt::format("worker {} had no answer for {}", index, format_time(schedule_.load.timeout)),
        "the other end may be frozen, the link down, or a firewall in the way; if the link is only slow, raise " +
            flag("--timeout"),
        ErrorCode::kTimeout);
  }
}

void Generators::collect() {
  for (Worker& worker : workers_) collected_ops_ += worker.mailbox.collect_into(series_, &seconds_);
}

std::optional<double> Generators::progress() const {
  const std::optional<WorkerBarrier::Start> start = window_gate_.start();
  if (!start) return std::nullopt;
  const double by_time = to_seconds(clock_.now() - start->on_clock) / to_seconds(schedule_.load.duration);
  const double by_count = static_cast<double>(collected_ops_) / static_cast<double>(schedule_.load.ops) /
                          static_cast<double>(workers_.size());
  return std::clamp(std::max(by_time, by_count), 0.0, 1.0);
}

LoadProgress Generators::take_progress() {
  // A worker hands an interval over at its next completion.
  constexpr Nanos kHandOver = 20 * kMillisecond;
  const std::optional<WorkerBarrier::Start> start = window_gate_.start();
  if (!start) return {};
  return {progress(),
          seconds_.take_until(std::min(clock_.now() - start->on_clock - kHandOver, schedule_.load.duration))};
}

std::optional<Measurement> Generators::finish() {
  pool_.stop();
  const std::optional<WorkerBarrier::Start> start = window_gate_.start();
  if (!start) return std::nullopt;
  collect();
  Measurement measurement{
      .start_monotonic = start->monotonic, .start_unix = start->since_epoch, .series = std::move(series_)};
  for (Worker& worker : workers_) {
    if (std::optional<DatagramCounts>& counts = worker.measurement.outcome.datagrams;
        counts && worker.losses && schedule_.cooldown == 0)
      worker.losses->add_late_answers(*counts);
    worker.measurement.latencies = take_latencies(schedule_.load, *worker.recorder, worker.mailbox);
    Distribution service = worker.warmup_service;
    service.merge(worker.measurement.latencies.service);
    worker.measurement.stalls = worker.recorder->stall_meter().stalls(service, worker.warmup_silence);
    worker.measurement.gaps = worker.recorder->gaps().take();
    worker.measurement.sample = worker.recorder->sampler().take();
    worker.measurement.trace = worker.recorder->trace().take();
    measurement.workers.push_back(std::move(worker.measurement));
  }
  return measurement;
}

}  // namespace rackgauge
