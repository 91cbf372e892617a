#include "support/simulation.h"

#include <deque>
#include <random>

#include "load/worker_loop.h"

namespace rackgauge {
namespace {

constexpr uint64_t kMessageSize = 100;

class SimulatedLink final : public Initiator {
 public:
  SimulatedLink(const Queue& queue, FakeTime& time, std::function<void()> on_post)
      : queue_(queue), time_(time), on_post_(std::move(on_post)) {}

  uint32_t post(uint64_t /*first*/, uint32_t count) override {
    count = std::min<size_t>(count, queue_.capacity - completion_times_.size());
    for (uint32_t op = 0; op < count; ++op) {
      const double factor = queue_.exponential ? exponential_(random_) : 1;
      server_free_ = queue_.stall.after(std::max(server_free_, time_.current)) +
                     std::llround(factor * static_cast<double>(queue_.service));
      completion_times_.push_back(server_free_ + queue_.delay);
      on_post_();
    }
    return count;
  }

  Reaped reap(std::span<Completion> batch) override {
    uint32_t count = 0;
    time_.current += queue_.poll_call;
    for (; !completion_times_.empty() && completion_times_.front() <= time_.current; ++count) {
      completion_times_.pop_front();
    }
    if (count == 0) return {0, Progress::kIdle};
    batch[0] = {.first = std::exchange(reaped_, reaped_ + count), .count = count};
    return {1, Progress::kMoved};
  }

  bool polls_by_system_call() const override { return queue_.poll_call > 0; }

  void wait(Nanos limit) override {
    time_.sleep(std::clamp<Nanos>(completion_times_.front() - time_.current, 0, limit));
  }

 private:
  Queue queue_;
  FakeTime& time_;
  std::function<void()> on_post_;
  std::mt19937_64 random_{queue_.seed};
  std::exponential_distribution<double> exponential_;
  std::deque<Nanos> completion_times_;
  Nanos server_free_ = 0;
  uint64_t reaped_ = 0;
};

}  // namespace

StepResult Simulation::run(StepRole role) const { return measure(role).conclude(); }

MeasuredStep Simulation::measure(StepRole role, std::optional<Turn> turn, Nanos start) const {
  Measurement measurement{.start_monotonic = start};
  std::vector<Gaps> server_gaps;
  for (unsigned worker = 0; worker < queues.size(); ++worker) {
    FakeTime own_time = time;
    IntervalMailbox mailbox;
    Recorder recorder(&mailbox, explains ? queues.size() : 0, worker, turn.value_or(Turn()).count);
    Nanos collected_at = 0;
    SimulatedLink link(queues[worker], own_time, [&] {
      on_post(worker, own_time.current);
      if (own_time.current - collected_at < 250 * kMillisecond) return;
      collected_at = own_time.current;
      mailbox.collect_into(measurement.series);
    });
    const Signals signals;
    const WindowOutcome outcome = run_window(LoopContext<FakeTime>{own_time, link, recorder, signals}, load, worker,
                                             queues.size(), 0, [] { return Nanos{0}; });
    mailbox.collect_into(measurement.series);
    const Latencies latencies = take_latencies(load, recorder, mailbox);
    measurement.workers.push_back({.outcome = outcome,
                                   .latencies = latencies,
                                   .stalls = recorder.stall_meter().stalls(latencies.service, 0),
                                   .gaps = recorder.gaps().take(),
                                   .sample = recorder.sampler().take(),
                                   .trace = recorder.trace().take()});
    const Stall& stall = queues[worker].stall;
    Gaps& gaps = server_gaps.emplace_back(Gaps{.worked = queues[worker].server_is_busy ? 1 : 0});
    for (Nanos at = stall.start; queues[worker].stall_is_a_gap && at < own_time.current; at += stall.period)
      gaps.spans.push_back({at, at + stall.length, true});
  }
  const StepRequest request{
      .role = role, .size = kMessageSize, .rate = load.pacing ? std::optional(load.pacing->rate) : std::nullopt};
  StepResult step =
      conclude_step(request, measurement, {.arrival = load.pacing ? load.pacing->arrival : arrival_when_unpaced});
  std::optional<Observation> seen;
  if (explains) seen = {.answering = sees_server ? std::optional(server_gaps) : std::nullopt, .cpus = {{0}, {1}}};
  if (seen)
    seen->counters.client = {
        {.name = "worst_run_queue_wait_ns", .total = waited_for_cpu * static_cast<double>(step.window)}};
  return MeasuredStep(std::move(step), std::move(measurement.workers), std::move(seen), turn);
}

Simulation Simulation::at_rate(StepRole role, std::optional<double> rate) const {
  Simulation step = *this;
  if (rate) {
    step.load.pacing->rate = *rate;
  } else {
    step.arrival_when_unpaced = load.pacing->arrival;
    step.load.pacing.reset();
  }
  if (role == StepRole::kConfirm) step.load.duration *= 3;
  if (rate) step.load.duration = step.load.pacing->whole_bursts(step.load.duration);
  return step;
}

StepRunner Simulation::runner(std::vector<StepResult>& steps) const {
  return [this, &steps](StepRole role, std::optional<double> rate) {
    Simulation step = at_rate(role, rate);
    before_step(steps.size(), step);
    return steps.emplace_back(step.run(role));
  };
}

std::vector<StepResult> Simulation::sweep() const {
  Nanos now = 0;
  const auto run_turn = [&](StepRole role, std::optional<double> rate, std::optional<Turn> turn) {
    Simulation part = at_rate(role, rate);
    part.load = turn.value_or(Turn()).share_of({part.load}).load;
    for (Queue& queue : part.queues) queue.seed += now;
    before_turn(now, part);
    now += part.time.current;
    part.time.current = 0;
    MeasuredStep measured = part.measure(role, turn, now);
    now += measured.window();
    return measured;
  };
  std::vector<MeasuredStep> steps;
  sweep_in_turns(run_turn, load.duration, steps);
  return conclude_sweep(std::move(steps));
}

}  // namespace rackgauge
