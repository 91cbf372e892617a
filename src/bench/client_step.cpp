// The client's side of one step. client.cpp has the set-up before the steps, and the end after them.
#include "bench/client.h"
#include "bench/explain/link_parts.h"
#include "bench/lost_ops.h"

namespace rackgauge {
namespace {

// Returns how many of the window's operations the answering end received. `served` includes the unmeasured ones, since
// that end cannot tell them apart. So none is returned if some of those were lost or repeated.
std::optional<uint64_t> checked_ops(uint64_t served, std::span<const WorkerMeasurement> workers) {
  uint64_t unmeasured = 0;
  uint64_t mishaps = 0;
  uint64_t ops = 0;
  for (const WorkerMeasurement& worker : workers) {
    unmeasured += worker.unmeasured_ops;
    mishaps += worker.unmeasured_mishaps;
    ops += worker.outcome.ops;
  }
  // A datagram may arrive and lose its answer, or arrive twice.
  if (datagram_counts(workers) ? served < unmeasured + ops : served != unmeasured + ops) {
    throw Error(fmt::format("{} operations completed at one end, but the other served {}", unmeasured + ops, served),
                fmt::format("something on the path adds or drops data; {} shows where", flag("--verify")));
  }
  return mishaps == 0 ? std::optional(served - unmeasured) : std::nullopt;
}

// Gives each of the workers its transits, from its own stamps and those of the worker that answered it.
void join_all_stamps(std::span<WorkerMeasurement> workers, std::span<const control::WireStamps> answering) {
  for (size_t index = 0; index < workers.size(); ++index) {
    const std::vector<OpStamps> own = std::move(workers[index].stamps);
    if (index < answering.size()) workers[index].transits = join_stamps(own, answering[index].unpack());
  }
}

Window window_from(Nanos start, const StepResult& step) {
  return {start, step.window, step.intervals.front().length, step.intervals.size()};
}

}  // namespace

// What is known of a step so far. A failure may end it at any point.
struct Client::OpenStep {
  StepRequest request;
  std::optional<Turn> turn;
  StepCircumstances circumstances;
  std::optional<ClockPair> clocks_before;
  std::optional<ClockMap> to_our_clock;  // From the server's, once the step has ended.
  std::optional<StepWorkers> workers;
  std::optional<Measurement> measurement;
  std::optional<StepResult> result;
  std::optional<control::EndStats> servers_view;
  SecondOfLoad heard_of_server;  // The sum of its progress reports.
};

MeasuredStep Client::measure(const StepRequest& request, std::optional<Turn> turn, const OnProgress& on_progress) {
  phase_ = Phase::kStepStart;
  OpenStep step{request, turn};
  begin_step(step, turn.value_or(Turn()).share_of(plan_.schedule_for(request)));
  try {
    watch(step, on_progress);
    phase_ = Phase::kStepEnd;
    step.workers->stop_observing();
    end_step(step);
    conclude(step);
    if (plan_.explains) fetch_server_view(step);
  } catch (const Error&) {
    keep_unfinished(step);
    throw;
  }
  return with_observation(step);
}

void Client::begin_step(OpenStep& step, const StepSchedule& schedule) {
  const Workload& workload = plan_.workload;
  const StepParams params = plan_.params_for(step.request);
  step.clocks_before = compare_clocks();
  std::optional<Observing> observing;
  if (plan_.explains) observing = {schedule.warmup, shares_kernel_with_peer() ? placement_.server : CpuList()};
  StepWorkers& workers =
      step.workers.emplace(machine_, workload, inbound_, outbound_, params, oversubscribed(), observing);
  StepSchedule theirs = schedule;
  for (const auto& remote : remotes_) {
    // Each sender has a random stream of its own.
    if (theirs.load.pacing) theirs.load.pacing->seed = mix(theirs.load.pacing->seed);
    remote->begin_step({params, workload.server_offers() ? std::optional(theirs) : std::nullopt,
                        observing ? std::optional(observing->warmup) : std::nullopt});
  }
  step.circumstances = {.arrival = plan_.arrival,
                        .timed = plan_.timed,
                        .keeps_interval_histograms = plan_.keeps_interval_histograms,
                        .oversubscribed = oversubscribed(),
                        .simulated = workload.transport->simulated || link_.simulated};
  workers.set_oversubscribed(oversubscribed());
  if (workload.client_offers()) workers.generate(outbound_, schedule);
}

void Client::watch(OpenStep& step, const OnProgress& on_progress) {
  StepWorkers& workers = *step.workers;
  const auto is_running = [&] {
    return workers.is_generating() ||
           std::ranges::any_of(remotes_, [](const auto& remote) { return remote->status().generating; });
  };
  // This thread wakes seldom: on a machine without a spare CPU, each wake-up takes some microseconds from a worker.
  const Nanos period = std::min(250 * kMillisecond, plan_.workload.timeout / 8);
  // The last of several servers is the one that is waited for, and it may have ended before the others.
  const Nanos after_own_load = remotes_.size() > 1 ? std::min(period, 2 * kMillisecond) : period;
  do {
    if (std::optional<Generators>& generators = workers.generators()) {
      generators->collect();
      on_progress(RunEnd::kClient, generators->take_progress());
    }
    const int wake_fd = workers.wake_fd();
    const Deadline until = Deadline::after(workers.is_generating() ? period : is_running() ? after_own_load : 0);
    if (remotes_.empty()) wait_readable(wake_fd, until);
    for (const auto& remote : remotes_) remote->watch(remote == remotes_.back() ? until : Deadline::after(0), wake_fd);
    if (plan_.workload.server_offers()) {
      const LoadProgress theirs = remotes_.front()->status().progress;
      for (const SecondOfLoad& second : theirs.seconds)
        step.heard_of_server = {second.second, step.heard_of_server.ops + second.ops};
      on_progress(RunEnd::kServer, theirs);
    }
    workers.set_oversubscribed(oversubscribed());
    step.circumstances.oversubscribed |= oversubscribed();
  } while (!workers.first_fault() && is_running());

  const std::optional<Error> fault = workers.first_fault();
  if (fault && remotes_.size() == 1) remotes_.front()->throw_first_cause(*fault);
  if (fault) throw Error(*fault);
}

// Sets the measurement before it checks the counts, so that a mismatch does not lose it.
void Client::end_step(OpenStep& step) {
  std::optional<uint64_t> served;
  Measurement theirs;
  for (const auto& remote : remotes_) {
    Remote::StepReport report = remote->end_step();
    if (report.served) served = served.value_or(0) + *report.served;
    if (!report.measurement) continue;
    if (theirs.workers.empty()) theirs.start_monotonic = report.measurement->start_monotonic;
    theirs.add(std::move(*report.measurement));
  }
  if (theirs.workers.size() != inbound_.connections.size())
    throw Error("the server measured the wrong number of workers");
  step.measurement = step.workers->finish_load();
  const std::optional<uint64_t> answered = step.workers->stop_answering();
  if (step.clocks_before) step.to_our_clock = {*step.clocks_before, compare_clocks().value()};
  if (!theirs.workers.empty()) add_servers_load(step, std::move(theirs));

  const std::span<const WorkerMeasurement> workers = step.measurement.value().workers;
  if (!served && !answered) return;
  const std::optional<uint64_t> at_server =
      served ? checked_ops(*served, workers.first(outbound_.connections.size())) : 0;
  const std::optional<uint64_t> here = answered ? checked_ops(*answered, workers.last(inbound_.connections.size())) : 0;
  if (at_server && here) step.circumstances.peer_ops = *at_server + *here;
}

void Client::add_servers_load(OpenStep& step, Measurement theirs) const {
  const ClockMap to_ours = step.to_our_clock.value_or(ClockMap());
  if (!step.measurement) {
    const Nanos start = to_ours(theirs.start_monotonic);
    step.measurement = {.start_monotonic = start, .start_unix = start + (unix_ns() - monotonic_ns())};
  }
  const Nanos our_start = step.measurement->start_monotonic;
  for (WorkerMeasurement& worker : theirs.workers) {
    // Only the first of several servers has a clock that we know.
    if (remotes_.size() > 1) worker.sample = {};
    move_times(worker, [&, start = theirs.start_monotonic](Nanos time) { return to_ours(start + time) - our_start; });
  }
  step.measurement->add(std::move(theirs));
}

void Client::conclude(OpenStep& step) const {
  StepResult& result = step.result.emplace(conclude_step(step.request, step.measurement.value(), step.circumstances));
  result.most_in_flight = uint64_t{result.threads} * plan_.workload.depth;
  for (const WorkerMeasurement& worker : step.measurement->workers) {
    if (!plan_.keeps_every_time || worker.at_server) continue;
    for (const TracedOp& op : worker.trace) result.every_response.push_back(op.response());
  }
  for (size_t index = 0; WorkerResult & worker : result.workers) {
    const bool at_peer = worker.end == RunEnd::kServer;
    const size_t own = index++ - (at_peer ? outbound_.cpus.size() : 0);
    const CpuList& answering = at_peer ? inbound_.cpus : peer_answering_cpus_;
    worker.cpu = (at_peer ? peer_offering_cpus_ : outbound_.cpus)[own];
    if (!answering.empty()) worker.peer_cpu = answering[own];
  }
}

std::optional<ClockPair> Client::compare_clocks() {
  constexpr unsigned kExchanges = 8;
  if ((!plan_.explains && plan_.workload.client_offers()) || remotes_.empty()) return std::nullopt;
  const bool one_kernel = shares_kernel_with_peer();
  const std::optional<ClockPair> pair = remotes_.front()->compare_clocks(one_kernel ? 1 : kExchanges);
  // One kernel has one clock, unless a time namespace shifts it.
  return pair && one_kernel && std::abs(pair->to - pair->from) <= pair->error ? ClockPair{pair->from, pair->from}
                                                                              : pair;
}

// Also sets the result's `server_clock`.
void Client::fetch_server_view(OpenStep& step) {
  if (!step.to_our_clock) return;
  StepResult& result = step.result.value();
  const ClockMap& to_ours = *step.to_our_clock;
  const Nanos our_start = result.start_monotonic.value();
  const Nanos their_start = std::max<Nanos>(to_ours.inverse()(our_start), 0);
  const auto in_our_window = [&](Nanos time) { return to_ours(their_start + time) - our_start; };
  control::EndStats& theirs = step.servers_view.emplace(remotes_.front()->stats(window_from(their_start, result)));
  for (Gaps& gaps : theirs.gaps) move_times(gaps.spans, in_our_window);
  if (!theirs.culprits)
    theirs.culprits = EndCulprits{.reason = "the server's release cannot report what took the CPU: upgrade the server"};
  theirs.culprits->move_times(in_our_window);
  result.server_clock = {our_start - their_start, to_ours.error()};
}

MeasuredStep Client::with_observation(OpenStep& step) const {
  StepResult& result = step.result.value();
  std::vector<WorkerMeasurement>& workers = step.measurement.value().workers;
  if (!plan_.explains) return MeasuredStep(std::move(result), std::move(workers), std::nullopt, step.turn);

  control::EndStats ours = step.workers->stats(window_from(result.start_monotonic.value(), result));
  Observation seen{.counters = {std::move(ours.counters)},
                   .cpus = {placement_.client, placement_.server},
                   .one_kernel = step.servers_view && shares_kernel_with_peer(),
                   .routine = {.wake_ups = plan_.workload.wait == WaitMode::kSleep,
                               .network_stack = plan_.workload.transport->capabilities.uses_kernel_network()}};
  const auto connections = static_cast<double>(outbound_.connections.size() + inbound_.connections.size());
  seen.spurious_retries = {connections * link_.our_retries.most_in(result.window),
                           connections * link_.peers_retries.most_in(result.window)};
  seen.culprits = {{ours.culprits.value(), step.servers_view ? step.servers_view->culprits.value() : EndCulprits()},
                   outbound_.connections.size(),
                   workers.size(),
                   seen.one_kernel};
  if (step.servers_view) {
    seen.counters.server = std::move(step.servers_view->counters);
    std::vector<Gaps>& answering = seen.answering.emplace(std::move(step.servers_view->gaps));
    answering.resize(outbound_.connections.size());
    answering.insert(answering.end(), ours.gaps.begin(), ours.gaps.end());
    answering.resize(workers.size());
    join_all_stamps(std::span(workers).first(outbound_.connections.size()), step.servers_view->stamps);
    join_all_stamps(std::span(workers).subspan(outbound_.connections.size()), ours.stamps);
  } else if (remotes_.empty()) {
    seen.counters.server = no_counters("there is no server");
    seen.answering.emplace(workers.size());
  } else {
    seen.counters.server = no_counters(step.clocks_before ? "the run ended before the server was asked"
                                                          : "a perftest server cannot be observed");
  }
  return MeasuredStep(std::move(result), std::move(workers), std::move(seen), step.turn);
}

void Client::keep_unfinished(OpenStep& step) {
  std::optional<Generators>& generators = step.workers->generators();
  if (phase_ == Phase::kStepStart) {
    const bool had_opened =
        generators ? generators->progress().has_value() : remotes_.front()->status().progress.done.has_value();
    phase_ = had_opened ? Phase::kMeasurement : Phase::kWarmUp;
  }
  step.workers->stop_observing();
  if (!step.measurement) step.measurement = step.workers->finish_load();
  if (step.measurement) {
    if (!step.result) conclude(step);
    unfinished_step_ = with_observation(step).conclude();
  } else if (step.heard_of_server.second > 0) {
    unfinished_step_ = step_from_progress(step.request, plan_.workload.threads, step.heard_of_server);
  }
}

}  // namespace rackgauge
