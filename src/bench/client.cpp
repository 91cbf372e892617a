#include "bench/client.h"

#include <set>

#include "base/cgroup_limits.h"
#include "bench/explain/tail.h"

namespace rackgauge {
namespace {

// For telling a peer that we cannot run at all.
constexpr Nanos kNotifyTimeout = 300 * kMillisecond;

// Returns the window's operations. `served` includes the unmeasured ones, since the answering end cannot tell them
// apart.
uint64_t checked_ops(uint64_t served, std::span<const WorkerMeasurement> workers) {
  uint64_t unmeasured = 0;
  uint64_t ops = 0;
  for (const WorkerMeasurement& worker : workers) {
    unmeasured += worker.unmeasured_ops;
    ops += worker.outcome.ops;
  }
  if (served != unmeasured + ops) {
    throw Error(fmt::format("{} operations completed at one end, but the other served {}", unmeasured + ops, served),
                fmt::format("something on the path adds or drops data; {} shows where", flag("--verify")));
  }
  return ops;
}

Window window_from(Nanos start, const StepResult& step) {
  return {start, step.window, step.intervals.front().length, step.intervals.size()};
}

void split_into(std::span<const unsigned> cpus, size_t count, CpuList& first, CpuList& rest) {
  first.insert(first.end(), cpus.begin(), cpus.begin() + static_cast<ptrdiff_t>(count));
  rest.insert(rest.end(), cpus.begin() + static_cast<ptrdiff_t>(count), cpus.end());
}

}  // namespace

void Client::connect() {
  const Workload& workload = plan_.workload;
  check_memory();
  if (workload.completion_source() != CompletionSource::kNowhere) {
    phase_ = Phase::kConnect;
    if (plan_.peer.host.empty()) own_peer_.emplace(machine_, plan_.peer);
    PeerPlan target = own_peer_ ? own_peer_->plan() : plan_.peer;
    check_adapter(target);
    for (unsigned index = 0; index < connector_.servers(); ++index) {
      connect_to_server(target, workload.timeout);
      target.port = target.port.value_or(kDefaultPort) + 1;
    }
    if (connector_.servers() > 1)
      peer_->address += fmt::format(" and the {} below", counted(connector_.servers() - 1, "port"));
  }
  phase_ = Phase::kSetup;
  place_workers();
  if (remotes_.empty()) outbound_.connect(machine_, workload, link_spec(), Role::kInitiator, nullptr);
  for (const auto& remote : remotes_) {
    outbound_.connect(machine_, workload, link_spec(), Role::kInitiator, remote.get());
    if (workload.bidirectional) inbound_.connect(machine_, workload, link_spec(), Role::kResponder, remote.get());
    remote->finish_setup();
  }
  link_ = outbound_.connections.front()->facts();
}

// A peer that we start ourselves counts against the same limit.
void Client::check_memory() const {
  const Workload& workload = plan_.workload;
  const CgroupLimits cgroup_limits = CgroupLimits::read(machine_.files);
  const bool with_peer = workload.completion_source() != CompletionSource::kNowhere && plan_.peer.host.empty();
  const uint64_t needed = connector_.servers() * workload.client_memory() + (with_peer ? workload.server_memory() : 0);
  if (needed <= cgroup_limits.memory_bytes) return;
  throw Error(fmt::format("the run needs {} MiB here, and this machine or container has {} MiB", needed / kMiB,
                          cgroup_limits.memory_bytes / kMiB),
              "use fewer threads or smaller messages");
}

// Comes before connecting, so that an absent server does not hide a fault of our own adapter. A server that is there is
// greeted all the same, so that abandon() can tell it the cause.
void Client::check_adapter(const PeerPlan& target) {
  try {
    plan_.workload.transport->probe(link_spec());
  } catch (const Error&) {
    try {
      connect_to_server(target, kNotifyTimeout);
    } catch (const Error&) {
      // The first cause is the one to report.
    }
    peer_.reset();
    phase_ = Phase::kSetup;
    throw;
  }
}

void Client::connect_to_server(const PeerPlan& target, Nanos timeout) {
  phase_ = Phase::kConnect;
  peer_ = {.address = join_host_port(target.host, target.port.value_or(kDefaultPort))};
  if (own_peer_) peer_->own_process = own_peer_->pid();
  remotes_.push_back(connector_.connect(target, timeout, plan_.device));
  phase_ = Phase::kHandshake;
  peer_->host = remotes_.back()->greet(target.token);
}

// A single server on this host places both ends. Several only learn which CPUs we have taken.
void Client::place_workers() {
  const Workload& workload = plan_.workload;
  const size_t ends = std::max<size_t>(remotes_.size(), 1);
  const bool exact = !plan_.cpus.empty();
  CpuRequest request{.workers = static_cast<unsigned>(ends * workload.client_workers()),
                     .cpus = exact ? plan_.cpus : machine_.topology.available(),
                     .exact = exact};
  const bool one_host = own_peer_ || (peer_ && machine_.host.shares_kernel_with(*peer_->host));
  if (!one_host || ends > 1)
    placement_.client = cpu_lease_.emplace(cpu_ledger_, request, CpuRequest{}).placement().client;
  if (ends > 1) request = {.cpus = placement_.client, .exact = true};

  for (const auto& remote : remotes_) {
    const Placement placed = remote->configure(plan_, one_host ? std::optional(request) : std::nullopt);
    if (!cpu_lease_) placement_.client = placed.client;
    placement_.server.insert(placement_.server.end(), placed.server.begin(), placed.server.end());
    split_into(placed.server, workload.responders(), peer_answering_cpus_, peer_offering_cpus_);
  }
  split_into(placement_.client, ends * workload.threads, outbound_.cpus, inbound_.cpus);
}

StepResult Client::run_step(const StepRequest& request, const OnProgress& on_progress) {
  phase_ = Phase::kStepStart;
  const StepSchedule schedule = plan_.schedule_for(request);
  const StepParams params = plan_.params_for(request);
  const std::optional<ClockPair> clocks = compare_clocks();
  const std::optional<Nanos> observe_after = plan_.explains ? std::optional(schedule.warmup) : std::nullopt;
  StepWorkers workers(machine_, plan_.workload, inbound_, outbound_, request.size, oversubscribed(), observe_after);
  StepSchedule theirs = schedule;
  for (const auto& remote : remotes_) {
    // Each sender has a random stream of its own.
    if (theirs.load.pacing) theirs.load.pacing->seed = mix(theirs.load.pacing->seed);
    remote->begin_step({params, plan_.workload.bidirectional ? std::optional(theirs) : std::nullopt, observe_after});
  }
  StepCircumstances circumstances{.arrival = plan_.arrival,
                                  .timed = plan_.timed,
                                  .keeps_interval_histograms = plan_.keeps_interval_histograms,
                                  .oversubscribed = oversubscribed(),
                                  .simulated = plan_.workload.transport->simulated || link_.simulated};
  workers.set_oversubscribed(oversubscribed());
  workers.generate(outbound_, params, schedule);
  std::optional<Measurement> measurement;
  std::optional<StepResult> step;
  try {
    watch(workers, circumstances, on_progress);
    phase_ = Phase::kStepEnd;
    workers.stop_observing();
    end_step(workers, measurement, circumstances);
    step = conclude(request, *measurement, circumstances);
    if (plan_.explains) explain(*step, *measurement, workers, fetch_server_view(*step, clocks));
    set_reasons(*step);
    return std::move(*step);
  } catch (const Error&) {
    if (phase_ == Phase::kStepStart) phase_ = workers.generators()->progress() ? Phase::kMeasurement : Phase::kWarmUp;
    workers.stop_observing();
    if (!measurement) measurement = workers.generators()->finish();
    if (!measurement) throw;
    unfinished_step_ = step ? std::move(*step) : conclude(request, *measurement, circumstances);
    if (plan_.explains)
      explain(*unfinished_step_, *measurement, workers, {no_counters("the run ended before the server was asked")});
    set_reasons(*unfinished_step_);
    throw;
  }
}

void Client::watch(StepWorkers& workers, StepCircumstances& circumstances, const OnProgress& on_progress) {
  const auto peers_generate = [&] {
    return std::ranges::any_of(remotes_, [](const auto& remote) { return remote->status().generating; });
  };
  // This thread wakes seldom: on a machine without a spare CPU, each wake-up takes some microseconds from a worker.
  const Nanos longest = std::min(250 * kMillisecond, plan_.workload.timeout / 8);
  Nanos period = 2 * kMillisecond;
  do {
    workers.generators()->collect();
    on_progress(workers.generators()->progress());
    // The other direction usually ends about when ours does.
    const Deadline until =
        Deadline::after(workers.is_generating() ? longest : (period = std::min(2 * period, longest)));
    const int wake_fd = workers.wake_fd();
    const bool waits = workers.is_generating() || peers_generate();
    if (remotes_.empty() && waits) wait_readable(wake_fd, until);
    for (const auto& remote : remotes_)
      remote->watch(waits && remote == remotes_.back() ? until : Deadline::after(0), wake_fd);
    workers.set_oversubscribed(oversubscribed());
    circumstances.oversubscribed |= oversubscribed();
  } while (!workers.first_fault() && (workers.is_generating() || peers_generate()));

  const std::optional<Error> fault = workers.first_fault();
  if (fault && remotes_.size() == 1) remotes_.front()->throw_first_cause(*fault);
  if (fault) throw Error(*fault);
}

// Sets `measurement` before it checks the counts, so that a mismatch does not lose it.
void Client::end_step(StepWorkers& workers, std::optional<Measurement>& measurement, StepCircumstances& circumstances) {
  std::optional<uint64_t> served;
  Measurement theirs;
  for (const auto& remote : remotes_) {
    const Remote::StepReport report = remote->end_step();
    if (report.served) served = served.value_or(0) + *report.served;
    if (report.measurement) theirs.add(*report.measurement);
  }
  if (theirs.workers.size() != inbound_.connections.size())
    throw Error("the server measured the wrong number of workers");
  measurement = workers.generators()->finish();
  if (served) circumstances.peer_ops = checked_ops(*served, measurement->workers);
  if (const std::optional<uint64_t> answered = workers.stop_answering()) {
    circumstances.peer_ops = circumstances.peer_ops.value_or(0) + checked_ops(*answered, theirs.workers);
  }
  measurement->add(theirs);
}

StepResult Client::conclude(const StepRequest& request, Measurement& measurement,
                            const StepCircumstances& circumstances) const {
  StepResult step = conclude_step(request, measurement, circumstances);
  step.most_in_flight = uint64_t{step.threads} * plan_.workload.depth;
  for (size_t index = 0; index < step.workers.size(); ++index) {
    WorkerResult& worker = step.workers[index];
    const bool at_peer = index >= outbound_.cpus.size();
    worker.end = at_peer ? RunEnd::kServer : RunEnd::kClient;
    const size_t own = index % outbound_.cpus.size();
    const CpuList& answering = at_peer ? inbound_.cpus : peer_answering_cpus_;
    worker.cpu = (at_peer ? peer_offering_cpus_ : outbound_.cpus)[own];
    if (!answering.empty()) worker.peer_cpu = answering[own];
  }
  return step;
}

std::optional<ClockPair> Client::compare_clocks() {
  constexpr unsigned kExchanges = 8;
  if (!plan_.explains || remotes_.empty()) return std::nullopt;
  const bool one_kernel = machine_.host.shares_kernel_with(*peer_->host);
  const std::optional<ClockPair> pair = remotes_.front()->compare_clocks(one_kernel ? 1 : kExchanges);
  // One kernel has one clock, unless a time namespace shifts it.
  return pair && one_kernel && std::abs(pair->to - pair->from) <= pair->error ? ClockPair{pair->from, pair->from}
                                                                              : pair;
}

// Also sets the step's `server_clock`.
Client::ServerView Client::fetch_server_view(StepResult& step, const std::optional<ClockPair>& clocks_before) {
  if (remotes_.empty()) return {no_counters("there is no server"), std::vector<Gaps>()};
  if (!clocks_before) return {no_counters("a perftest server cannot be observed")};
  const Nanos our_start = step.start_monotonic.value();
  const ClockMap to_ours{*clocks_before, compare_clocks().value()};
  const Nanos their_start = std::max<Nanos>(to_ours.inverse()(our_start), 0);
  control::EndStats theirs = remotes_.front()->stats(window_from(their_start, step));
  for (Gaps& gaps : theirs.gaps) {
    for (Span& gap : gaps.spans) {
      for (Nanos* time : {&gap.start, &gap.end}) *time = to_ours(their_start + *time) - our_start;
    }
  }
  step.server_clock = {our_start - their_start, to_ours.error()};
  return {std::move(theirs.counters), std::move(theirs.gaps)};
}

void Client::explain(StepResult& step, Measurement& measurement, StepWorkers& workers, const ServerView& server) const {
  const EndCounters counters = workers.stats(window_from(measurement.start_monotonic, step)).counters;
  set_counters(step, counters, server.counters);
  const auto [ours, theirs] = workers_of_both_ends(step, counters, server.counters);
  step.set_health(assess_end(counters, ours, step.window), assess_end(server.counters, theirs, step.window));
  workers.count_from_start(measurement);
  step.tail = attribute_tail(step.latencies(), measurement.workers, server.gaps);
}

std::pair<EndWorkers, EndWorkers> Client::workers_of_both_ends(const StepResult& step, const EndCounters& client,
                                                               const EndCounters& server) const {
  const bool one_kernel = step.server_clock && machine_.host.shares_kernel_with(*peer_->host);
  const auto describe_end = [&](const CpuList& cpus, const EndCounters& counters, const CpuList& other_cpus,
                                const EndCounters& other_counters) {
    EndWorkers workers{cpus.size()};
    if (!step.has(Flag::kOversubscribed) || cpus.empty()) return workers;
    // Workers that never sleep keep their CPUs busy, so what they did not get went to others.
    std::set<unsigned> distinct(cpus.begin(), cpus.end());
    if (one_kernel) distinct.insert(other_cpus.begin(), other_cpus.end());
    const double got =
        total_of(counters, "cpu_ns").value_or(0) + (one_kernel ? total_of(other_counters, "cpu_ns").value_or(0) : 0);
    const bool sleeps = plan_.workload.wait == WaitMode::kSleep;
    workers.share_of_others =
        sleeps ? 0 : 1 - got / static_cast<double>(distinct.size()) / static_cast<double>(step.window);
    return workers;
  };
  return {describe_end(placement_.client, client, placement_.server, server),
          describe_end(placement_.server, server, placement_.client, client)};
}

bool Client::oversubscribed() const {
  return (cpu_lease_ && cpu_lease_->oversubscribed()) ||
         std::ranges::any_of(remotes_, [](const auto& remote) { return remote->status().oversubscribed; });
}

void Client::finish(const StepResult& last) {
  for (const auto& remote : remotes_) remote->finish(last);
}

void Client::abandon(const Error& reason) {
  for (const auto& remote : remotes_) remote->abandon(reason);
}

}  // namespace rackgauge
