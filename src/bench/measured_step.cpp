#include "bench/measured_step.h"

#include <set>

#include "bench/conclude_step.h"
#include "bench/explain/tail.h"
#include "bench/lost_ops.h"

namespace rackgauge {
namespace {

constexpr Nanos kTurnsPerLeadIn = 16;
// A stall at the end of a turn leaves it short, though a longer window would have caught up. So a step in turns keeps
// up if most of them did, unless the others lost the first share of all its load, or the second while the hosts were
// quiet.
constexpr double kMostShortfallOfFewTurns = 0.1;
constexpr double kMostShortfallOfQuietTurns = 0.02;
constexpr double kClearlyOverloaded = 0.05;

void pool_counters(EndCounters& sums, size_t earlier_intervals, const EndCounters& later, double weight) {
  for (CounterFigure& sum : sums) {
    const auto figure = std::ranges::find(later, sum.name, &CounterFigure::name);
    if (!sum.total) continue;
    if (figure == later.end() || !figure->total) {
      sum = {sum.name, sum.is_metric, std::nullopt, "it was not counted in every turn"};
      continue;
    }
    sum.total = sum.is_metric ? std::lerp(*sum.total, *figure->total, weight) : *sum.total + *figure->total;
    sum.intervals.resize(earlier_intervals);
    sum.intervals.insert(sum.intervals.end(), figure->intervals.begin(), figure->intervals.end());
  }
}

template <typename Item>
void append_all(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

void pool_gaps(Gaps& gaps, const Gaps& later) {
  append_all(gaps.spans, later.spans);
  gaps.floor = std::max(gaps.floor, later.floor);
  gaps.worked += later.worked;
  gaps.waited += later.waited;
}

void pool_directions(std::vector<DirectionResult>& directions, std::span<const DirectionResult> later, uint64_t size) {
  const auto seconds = [](const DirectionResult& part) {
    return part.ops > 0 ? static_cast<double>(part.ops) / part.ops_per_s : 0;
  };
  for (size_t index = 0; index < std::min(directions.size(), later.size()); ++index) {
    DirectionResult& sum = directions[index];
    const double taken = seconds(sum) + seconds(later[index]);
    sum.ops += later[index].ops;
    sum.ops_per_s = taken > 0 ? static_cast<double>(sum.ops) / taken : 0;
    sum.bytes_per_s = sum.ops_per_s * static_cast<double>(size);
  }
}

void rank_lost_ops_of_intervals(StepResult& step, uint64_t time) {
  const auto rank = [=](IntervalResult& interval) {
    for (std::optional<uint64_t>* figure : {&interval.p99_ns, &interval.max_ns}) {
      if (*figure) *figure = std::min(**figure, time);
    }
  };
  std::ranges::for_each(step.intervals, rank);
  if (step.worst_interval) rank(*step.worst_interval);
}

}  // namespace

StepSchedule Turn::share_of(StepSchedule whole) const {
  if (count == 1) return whole;
  StepSchedule turn = whole;
  LoadSpec& load = turn.load;
  turn.turns = count;
  load.duration /= static_cast<Nanos>(count);
  turn.warmup = std::min(whole.warmup, load.duration / kTurnsPerLeadIn);
  turn.earliest_start = std::max<Nanos>(whole.earliest_start - (whole.warmup - turn.warmup), 0);
  if (!load.pacing) return turn;
  load.pacing->seed = mix(load.pacing->seed) + index;
  load.duration = load.pacing->whole_bursts(load.duration);
  // Every turn starts with an operation, so only whole periods offer exactly the rate.
  const double ops = std::round(to_seconds(load.duration) * load.pacing->rate);
  if (load.pacing->arrival.kind == Arrival::Kind::kConstant && ops >= 1)
    load.duration = static_cast<Nanos>(ops / load.pacing->rate * kSecond);
  return turn;
}

MeasuredStep::MeasuredStep(StepResult step, std::vector<WorkerMeasurement> workers,
                           std::optional<Observation> observation, std::optional<Turn> turn)
    : step_(std::move(step)), workers_(std::move(workers)), observation_(std::move(observation)), is_in_turns_(turn) {
  if (observation_ && step_.response_ns && (observation_->answering || observation_->cpus.server.empty())) {
    const std::vector<Gaps> answering = observation_->answering.value_or(std::vector<Gaps>());
    unstalled_ = find_unstalled_rate(workers_, answering);
    quiet_ = find_quiet_time(workers_, answering,
                             {.is_paced = step_.is_paced(),
                              .routine = observation_->routine,
                              .clock_error = step_.server_clock.value_or(ClockOffset()).error_ns,
                              .turns = turn.value_or(Turn()).count});
  }
  for (WorkerMeasurement& worker : workers_) worker.trace = std::vector<TracedOp>();
  const double excused = quiet_ ? to_seconds(quiet_->host_delay) / to_seconds(step_.window) : 0;
  if (!step_.kept_up() && step_.shortfall > kToleratedShortfall + excused) short_turns_ = 1;
  // Stalls that cost a share of a turn touch at least that share of it.
  if (short_turns_ > 0 && quiet_) unexcused_shortfall_ = std::max(step_.shortfall - (1 - quiet_->share), 0.0);
  if (step_.has(Flag::kGeneratorBound)) generator_bound_turns_ = 1;
  if (turn && unexcused_shortfall_ > kClearlyOverloaded && generator_bound_turns_ == 0 &&
      step_.stall_times().total == 0)
    step_.least_overloaded_ops_per_s = step_.ops_per_s;
}

void MeasuredStep::note_warmup_stall(Nanos length) {
  if (workers_.empty() || !step_.stalls) return;
  for (Stalls* stalls : {&workers_.front().stalls, &*step_.stalls})
    stalls->in_warmup = std::max(stalls->in_warmup, length);
}

void MeasuredStep::pool_workers(std::vector<WorkerMeasurement>& later, Nanos offset) {
  for (size_t index = 0; index < workers_.size(); ++index) {
    WorkerMeasurement& sum = workers_[index];
    WorkerMeasurement& next = later.at(index);
    move_times(next, [=](Nanos time) { return time + offset; });
    sum.outcome.ops += next.outcome.ops;
    sum.outcome.unsent += next.outcome.unsent;
    if (sum.outcome.datagrams && next.outcome.datagrams) sum.outcome.datagrams->add(*next.outcome.datagrams);
    sum.outcome.offered_for = offset + next.outcome.offered_for;
    sum.outcome.last_completion = offset + next.outcome.last_completion;
    sum.latencies.merge(next.latencies);
    sum.stalls = {sum.stalls.total + next.stalls.total, std::max(sum.stalls.longest, next.stalls.longest),
                  std::max(sum.stalls.in_warmup, next.stalls.in_warmup)};
    pool_gaps(sum.gaps, next.gaps);
    append_all(sum.transits, next.transits);
    append_all(sum.sample.ops, next.sample.ops);
    append_all(sum.sample.silences, next.sample.silences);
    // A turn that was frozen has a mean far from the usual.
    if (next.sample.mean_silence > 0)
      sum.sample.mean_silence = std::min(sum.sample.mean_silence, next.sample.mean_silence);
  }
}

void MeasuredStep::add_turn(MeasuredStep turn) {
  StepResult& next = turn.step_;
  const Nanos offset = turn.start() - start();
  const double weight = to_seconds(next.window) / to_seconds(step_.window + next.window);
  pool_workers(turn.workers_, offset);
  if (quiet_ && turn.quiet_) quiet_->add(*turn.quiet_, step_.window, next.window);
  if (observation_ && turn.observation_) {
    Observation& later = *turn.observation_;
    pool_counters(observation_->counters.client, step_.intervals.size(), later.counters.client, weight);
    pool_counters(observation_->counters.server, step_.intervals.size(), later.counters.server, weight);
    observation_->culprits.add_turn(later.culprits, offset);
    observation_->spurious_retries.client += later.spurious_retries.client;
    observation_->spurious_retries.server += later.spurious_retries.server;
    for (size_t index = 0; observation_->answering && later.answering && index < workers_.size(); ++index) {
      move_times(later.answering->at(index).spans, [=](Nanos time) { return time + offset; });
      pool_gaps(observation_->answering->at(index), later.answering->at(index));
    }
  }

  ++step_.turns;
  step_.window += next.window;
  step_.ops += next.ops;
  step_.unsent_ops += next.unsent_ops;
  step_.peer_ops = step_.peer_ops && next.peer_ops ? std::optional(*step_.peer_ops + *next.peer_ops) : std::nullopt;
  step_.offered_rate += (next.offered_rate - step_.offered_rate) / static_cast<double>(step_.turns);
  step_.shortfall = std::lerp(step_.shortfall, next.shortfall, weight);
  step_.update_rates();
  if (const std::optional<double> least = next.least_overloaded_ops_per_s)
    step_.least_overloaded_ops_per_s = std::min(*least, step_.least_overloaded_ops_per_s.value_or(*least));
  pool_directions(step_.directions, next.directions, step_.request.size);
  for (IntervalResult& interval : next.intervals) {
    interval.start += offset;
    if (!step_.worst_interval || interval.ops_per_s < step_.worst_interval->ops_per_s) {
      step_.worst_interval = interval;
      step_.worst_interval->encoded_response.clear();
    }
    step_.intervals.push_back(std::move(interval));
  }
  if (next.has(Flag::kOversubscribed)) step_.set_flag(Flag::kOversubscribed, true);
  unstalled_.add(turn.unstalled_);
  short_turns_ += turn.short_turns_;
  unexcused_shortfall_ += turn.unexcused_shortfall_;
  generator_bound_turns_ += turn.generator_bound_turns_;
}

EndHealth MeasuredStep::assess(RunEnd end, const StepResult& step) const {
  const Observation& seen = observation_.value();
  const RunEnd other = end == RunEnd::kClient ? RunEnd::kServer : RunEnd::kClient;
  EndWorkers workers{.count = seen.cpus[end].size(), .spurious_retries = seen.spurious_retries[end]};
  if (step.has(Flag::kOversubscribed) && workers.count > 0) {
    // Workers that never sleep keep their CPUs busy, so what they did not get went to others.
    std::set<unsigned> distinct(seen.cpus[end].begin(), seen.cpus[end].end());
    if (seen.one_kernel) distinct.insert(seen.cpus[other].begin(), seen.cpus[other].end());
    const double got = total_of(seen.counters[end], "cpu_ns").value_or(0) +
                       (seen.one_kernel ? total_of(seen.counters[other], "cpu_ns").value_or(0) : 0);
    workers.share_of_others =
        seen.routine.wake_ups ? 0 : 1 - got / static_cast<double>(distinct.size()) / static_cast<double>(step.window);
  }
  EndHealth health = assess_end(seen.counters[end], workers, step.window);
  const auto culprit_of = [&](double lost, std::initializer_list<CulpritKind> kinds) -> std::optional<Culprit> {
    if (lost <= 0) return std::nullopt;
    const auto window = static_cast<double>(step.window);
    std::optional<Culprit> culprit = seen.culprits.main_culprit(end, kinds, std::llround(lost * window));
    if (culprit)
      culprit->share = std::min(static_cast<double>(culprit->time) / window / static_cast<double>(workers.count), 1.0);
    return culprit;
  };
  // Workers that sleep and share CPUs have no starved share, but a process that was seen among them can be named.
  constexpr double kNoticeableShare = 0.1;
  const bool is_unknown = health.starved == 0 && workers.share_of_others == 0;
  health.starved_by =
      culprit_of(is_unknown ? kNoticeableShare : health.starved, {CulpritKind::kProcess, CulpritKind::kHypervisor});
  if (is_unknown && health.starved_by && health.starved_by->name.empty()) health.starved_by.reset();
  health.throttled_by = culprit_of(health.throttled, {CulpritKind::kQuota});
  if (const std::optional<PacketLoss> loss = datagram_loss(workers_, end)) health.loss = loss;
  const Gaps none;
  for (size_t index = 0; index < workers_.size(); ++index) {
    const bool offered_here = workers_[index].at_server == (end == RunEnd::kServer);
    const Gaps& gaps = offered_here ? workers_[index].gaps : seen.answering ? seen.answering->at(index) : none;
    const auto worked = static_cast<double>(gaps.worked);
    if (worked > 0)
      health.working = std::max(health.working.value_or(0), worked / (worked + static_cast<double>(gaps.waited)));
  }
  return health;
}

void MeasuredStep::complete(StepResult& step) const {
  if (step.turns > 1) set_worker_figures(step, workers_);
  if (is_in_turns_) {
    const bool lost_much = (short_turns_ > 0 && step.shortfall > kMostShortfallOfFewTurns) ||
                           unexcused_shortfall_ > kMostShortfallOfQuietTurns * static_cast<double>(step.turns);
    step.set_flag(Flag::kSaturated, 2 * short_turns_ >= step.turns || lost_much);
    step.set_flag(Flag::kGeneratorBound, 2 * generator_bound_turns_ > step.turns);
  }
  if (observation_) {
    step.set_health(assess(RunEnd::kClient, step), assess(RunEnd::kServer, step));
  } else if (step.lost_ops) {
    step.set_health({.loss = datagram_loss(workers_, RunEnd::kClient)},
                    {.loss = datagram_loss(workers_, RunEnd::kServer)});
  }
  if (step.lost_as_ns) rank_lost_ops_of_intervals(step, *step.lost_as_ns);
  if (!quiet_) return;
  QuietTime quiet = *quiet_;
  // Losses are taken to be as frequent in the quiet time as outside it.
  if (step.lost_as_ns && step.ops > 0) {
    const double per_op = static_cast<double>(step.lost()) / static_cast<double>(step.ops);
    const auto lost = std::llround(per_op * static_cast<double>(quiet.response.count()));
    quiet.response = with_lost_ops(std::move(quiet.response), lost, *step.lost_as_ns);
  }
  step.quiet = quiet.conclude();
  step.host_delay = quiet_->host_delay;
  const std::optional<double> unstalled = unstalled_.per_second(step.ops_per_s / step.threads);
  if (unstalled && step.has(Flag::kBusyHost)) step.unstalled_ops_per_s = *unstalled * step.threads;
}

StepResult MeasuredStep::summary() const& {
  StepResult step = step_;
  complete(step);
  return step;
}

StepResult MeasuredStep::conclude() && {
  StepResult step = std::move(step_);
  complete(step);
  if (observation_) {
    set_counters(step, observation_->counters.client, observation_->counters.server);
    StepHistograms completed = step.latencies();
    if (step.lost_as_ns) {
      completed.response = {};
      for (const WorkerMeasurement& worker : workers_) completed.response.merge(worker.latencies.response);
    }
    for (const auto& [name, end] : kRunEnds) {
      if (step.health_at(end).starved > 0) observation_->culprits.doubt_own_workers(end);
    }
    if (!step.lost_as_ns || step.ops > 0)
      step.tail = attribute_tail(completed, workers_, observation_->answering, observation_->culprits, step.window);
  }
  set_reasons(step);
  return step;
}

}  // namespace rackgauge
