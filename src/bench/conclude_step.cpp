#include "bench/conclude_step.h"

#include "bench/lost_ops.h"
#include "stats/hdr_encoding.h"

namespace rackgauge {
namespace {

// Under Poisson arrivals a queue that keeps up still holds a few operations at any moment, such as the window's end.
constexpr double kUsualPoissonQueue = 3;
constexpr double kMostToleratedShortfall = 0.25;
constexpr uint64_t kEnoughSamples = 1000;  // With fewer, p99.9 is just the maximum.
constexpr Nanos kNegligibleLag = kMicrosecond;
constexpr double kRarelyBlocked = 0.1;
// A queue that is not served for this share of the time has a backlog for over half of it only above 80% load, so less
// than this cannot move a knee far.
constexpr double kLeastStarvation = 0.1;
constexpr double kLeastThrottling = 0.01;
// Steal is counted in ticks of 10 ms, and any program may run for a time slice or two.
constexpr Nanos kLeastTimeLost = 25 * kMillisecond;

// The workers' outcomes as one.
struct Totals {
  WindowOutcome sum;
  double behind_s = 0;  // Summed in nanoseconds, these could overflow.
  double blocked_s = 0;
  Nanos shortest_offer = kNever;
  Nanos longest_offer = 0;
  uint64_t most_ops = 0;
};

Totals add_up(const std::vector<WorkerMeasurement>& workers) {
  Totals totals;
  for (const WorkerMeasurement& worker : workers) {
    const WindowOutcome& outcome = worker.outcome;
    totals.sum.ops += outcome.ops;
    totals.most_ops = std::max(totals.most_ops, outcome.ops + outcome.lost());
    totals.sum.unsent += outcome.unsent;
    totals.behind_s += to_seconds(outcome.behind);
    totals.blocked_s += to_seconds(outcome.blocked);
    totals.sum.last_completion = std::max(totals.sum.last_completion, outcome.last_completion);
    totals.shortest_offer = std::min(totals.shortest_offer, outcome.offered_for);
    totals.longest_offer = std::max(totals.longest_offer, outcome.offered_for);
  }
  return totals;
}

RunEnd end_of(const WorkerMeasurement& worker) { return worker.at_server ? RunEnd::kServer : RunEnd::kClient; }

double due_ops(const StepResult& step) {
  return static_cast<double>(step.ops) + static_cast<double>(step.unsent_ops) + static_cast<double>(step.lost());
}

double unsent_share(const StepResult& step) {
  return step.unsent_ops == 0 ? 0 : static_cast<double>(step.unsent_ops) / due_ops(step);
}

// With Poisson arrivals, the rate that really fell due differs from the target by chance.
double offered_rate(const StepResult& step, const Totals& totals) {
  if (step.arrival.kind != Arrival::Kind::kPoisson || !step.request.rate) return step.request.rate.value_or(0);
  return due_ops(step) / step.threads / to_seconds(std::max<Nanos>(totals.longest_offer, 1));
}

// The window stretches until the last operation has completed, so that bytes waiting in a buffer never
// count as carried. A link that keeps its schedule is not charged for its own delay: were it, a long
// link would seem to fall short of every rate.
Nanos carrying_window(const StepResult& step, const Totals& totals) {
  const Distribution& service = step.latencies().service;
  const bool on_schedule = step.request.rate && !service.empty() && unsent_share(step) <= kToleratedShortfall;
  Nanos taken = totals.sum.last_completion;
  if (on_schedule && totals.most_ops > 1) {
    // That delay may be all transfer time, so what is left spans one operation fewer than were carried.
    const Nanos rest = taken - static_cast<Nanos>(service.min());
    taken = std::min(taken, rest + rest / static_cast<Nanos>(totals.most_ops - 1));
  }
  return std::max({totals.shortest_offer, taken, Nanos{1}});
}

double shortfall(const StepResult& step, const Totals& totals) {
  if (!step.request.rate) return 0;
  // An operation that falls due just before the close has the whole of its turn, even where that reaches past it.
  const double turns_s = step.offered_rate > 0 ? due_ops(step) / step.threads / step.offered_rate : 0;
  const double on_time = std::min(std::max(to_seconds(totals.longest_offer), turns_s) / to_seconds(step.window), 1.0);
  return 1 - (1 - unsent_share(step)) * on_time;
}

bool is_saturated(const StepResult& step) {
  if (step.shortfall <= kToleratedShortfall) return false;
  return step.arrival.kind != Arrival::Kind::kPoisson || step.shortfall > kMostToleratedShortfall ||
         step.shortfall * due_ops(step) > kUsualPoissonQueue * step.threads;
}

// Operations were late although the link had room for them.
bool is_generator_bound(const StepResult& step, const Totals& totals) {
  if (!step.request.rate || totals.blocked_s > kRarelyBlocked * totals.behind_s) return false;
  if (step.latencies().lag.empty()) return is_saturated(step);
  return step.latencies().lag.percentile(50) >
         std::max<uint64_t>(step.latencies().service.percentile(50), kNegligibleLag);
}

// A slow direction takes longer to drain, and that time is not the other's.
std::vector<DirectionResult> conclude_directions(const StepResult& step, std::span<const WorkerMeasurement> workers) {
  std::vector<DirectionResult> directions;
  for (const RunEnd end : {RunEnd::kClient, RunEnd::kServer}) {
    DirectionResult direction{end};
    Nanos taken = 0;
    for (const WorkerMeasurement& worker : workers) {
      if (end_of(worker) != end) continue;
      direction.ops += worker.outcome.ops;
      taken = std::max({taken, worker.outcome.offered_for, worker.outcome.last_completion, Nanos{1}});
    }
    if (taken == 0) continue;
    direction.ops_per_s = static_cast<double>(direction.ops) / to_seconds(std::min(taken, step.window));
    direction.bytes_per_s = direction.ops_per_s * static_cast<double>(step.request.size);
    directions.push_back(direction);
  }
  return directions;
}

// Sets the step's datagram counts, latencies and stalls from those of all its workers.
void pool_latencies(StepResult& step, std::span<const WorkerMeasurement> workers, bool timed) {
  Latencies latencies;
  Stalls most;
  for (const WorkerMeasurement& worker : workers) {
    latencies.merge(worker.latencies);
    if (worker.stalls.total + worker.stalls.in_warmup > most.total + most.in_warmup) most = worker.stalls;
  }
  if (const std::optional<DatagramCounts> counts = datagram_counts(workers)) step.set_datagram_counts(*counts);
  if (step.lost() > 0 && timed) step.lost_as_ns = time_of_lost_ops(latencies.response);
  set_latencies(step, std::move(latencies));
  if (timed) step.stalls = most;
}

Distribution response_of(const WorkerMeasurement& worker, const StepResult& step) {
  return with_lost_ops(worker.latencies.response, step.lost_as_ns ? worker.outcome.lost() : 0,
                       step.lost_as_ns.value_or(0));
}

void describe_workers(StepResult& step, std::span<const WorkerMeasurement> workers) {
  step.set_flag(Flag::kFewSamples, step.ops < kEnoughSamples);
  step.workers.resize(workers.size());
  for (size_t index = 0; const WorkerMeasurement& worker : workers) {
    WorkerResult& result = step.workers[index++];
    result.end = end_of(worker);
    result.ops = worker.outcome.ops;
    result.unsent_ops = worker.outcome.unsent;
    if (worker.outcome.datagrams) result.lost_ops = worker.outcome.lost();
    result.ops_per_s = static_cast<double>(worker.outcome.ops) / to_seconds(step.window);
    result.response_ns = Percentiles::of(response_of(worker, step));
    result.service_ns = Percentiles::of(worker.latencies.service);
    result.lag_ns = Percentiles::of(worker.latencies.lag);
  }
  for (DirectionResult& direction : step.directions) {
    Distribution response;
    for (const WorkerMeasurement& worker : workers) {
      if (end_of(worker) == direction.from) response.merge(response_of(worker, step));
    }
    direction.response_ns = Percentiles::of(response);
    if (const auto counts = datagram_counts(workers, direction.from)) direction.lost_ops = counts->lost;
  }
}

IntervalResult conclude_interval(const Interval& interval) {
  IntervalResult result{.start = interval.start,
                        .length = interval.length,
                        .ops = interval.ops,
                        .ops_per_s = static_cast<double>(interval.ops) / to_seconds(interval.length)};
  if (!interval.response.empty()) {
    result.p99_ns = interval.response.percentile(99);
    result.max_ns = interval.response.max();
  }
  return result;
}

std::optional<PacketLoss> packet_loss(const EndCounters& counters, double spurious_retries) {
  const auto total = [&](std::string_view name) { return total_of(counters, name); };
  if (const std::optional<double> sent = total("tcp_segments_sent")) {
    const double resent = total("tcp_retransmits").value_or(0) - total("tcp_spurious_retransmits").value_or(0);
    const double dropped = total("qdisc_drops").value_or(0);
    // TCP resends some of what a queue discipline drops, and takes back the rest unsent, so the two overlap.
    return PacketLoss{*sent, std::max(resent, dropped), dropped};
  }
  const std::optional<double> sent = total("rdma_packets_sent");
  const std::optional<double> resent = total("rdma_retransmits");
  if (!sent || !resent) return std::nullopt;
  const double doubtful = std::min(*resent, spurious_retries);
  return PacketLoss{.sent = *sent, .lost = *resent - doubtful, .doubtful = doubtful};
}

CounterTotals counter_totals(const EndCounters& counters, uint64_t ops) {
  CounterTotals totals;
  for (const CounterFigure& figure : counters) {
    (figure.is_metric ? totals.metrics : totals.counts).emplace_back(figure.name, figure.total);
    if (!figure.total) totals.reasons.emplace_back(figure.name, figure.reason);
    if (figure.is_metric) continue;
    totals.per_op.emplace_back(
        figure.name, figure.total && ops > 0 ? std::optional(*figure.total / static_cast<double>(ops)) : std::nullopt);
  }
  return totals;
}

CounterSample counter_sample(const EndCounters& counters, size_t interval) {
  CounterSample sample;
  for (const CounterFigure& figure : counters) {
    if (interval < figure.intervals.size())
      (figure.is_metric ? sample.metrics : sample.counts).emplace_back(figure.name, figure.intervals[interval]);
  }
  sample.counts.shrink_to_fit();
  return sample;
}

}  // namespace

void set_latencies(StepResult& step, Latencies latencies) {
  if (step.lost_as_ns) latencies.response = with_lost_ops(std::move(latencies.response), step.lost(), *step.lost_as_ns);
  step.response_ns = Percentiles::of(latencies.response);
  step.service_ns = Percentiles::of(latencies.service);
  step.lag_ns = Percentiles::of(latencies.lag);
  if (step.response_ns || step.service_ns)
    step.histograms = {{std::move(latencies.response)}, {std::move(latencies.service)}, {std::move(latencies.lag)}};
}

StepResult conclude_step(const StepRequest& request, Measurement& measurement, const StepCircumstances& circumstances) {
  const Totals totals = add_up(measurement.workers);
  StepResult step{.request = request,
                  .threads = static_cast<unsigned>(measurement.workers.size()),
                  .start_monotonic = measurement.start_monotonic,
                  .start_unix = measurement.start_unix,
                  .ops = totals.sum.ops,
                  .unsent_ops = totals.sum.unsent,
                  .peer_ops = circumstances.peer_ops,
                  .arrival = circumstances.arrival};
  pool_latencies(step, measurement.workers, circumstances.timed);
  step.offered_rate = offered_rate(step, totals);
  step.window = carrying_window(step, totals);
  step.update_rates();
  step.shortfall = shortfall(step, totals);
  step.set_flag(Flag::kSaturated, is_saturated(step));
  step.set_flag(Flag::kGeneratorBound, is_generator_bound(step, totals));
  step.set_flag(Flag::kOversubscribed, circumstances.oversubscribed);
  step.set_flag(Flag::kSimulated, circumstances.simulated);
  step.directions = conclude_directions(step, measurement.workers);
  describe_workers(step, measurement.workers);
  for (const Interval& interval : std::move(measurement.series).finish(step.window)) {
    IntervalResult& result = step.intervals.emplace_back(conclude_interval(interval));
    if (!step.worst_interval || result.ops_per_s < step.worst_interval->ops_per_s) step.worst_interval = result;
    if (circumstances.keeps_interval_histograms) result.encoded_response = encode_hdr(interval.response);
  }
  return step;
}

StepResult step_from_progress(const StepRequest& request, unsigned threads, const SecondOfLoad& sum) {
  const auto seconds = static_cast<Nanos>(std::min<uint64_t>(sum.second, kNever / kSecond));
  StepResult step{.request = request,
                  .threads = threads,
                  .window = seconds * kSecond,
                  .ops = sum.ops,
                  .offered_rate = request.rate.value_or(0)};
  step.update_rates();
  step.directions = {{RunEnd::kServer, step.ops, step.ops_per_s, step.bytes_per_s}};
  if (step.target_ops_per_s) step.shortfall = std::max(1 - step.ops_per_s / *step.target_ops_per_s, 0.0);
  set_reasons(step);
  auto& [target, peer_ops, response, service, lag, histograms, stalls, counters, server_clock, tail, loss, quiet] =
      step.reasons;
  for (std::string* why :
       {&peer_ops, &response, &service, &lag, &histograms, &stalls, &counters, &server_clock, &tail, &loss, &quiet})
    *why = "the run ended before the server had sent its measurement";
  return step;
}

void set_worker_figures(StepResult& step, std::span<const WorkerMeasurement> workers) {
  pool_latencies(step, workers, step.stalls.has_value());
  describe_workers(step, workers);
}

void set_counters(StepResult& step, const EndCounters& client, const EndCounters& server) {
  step.counters = {counter_totals(client, step.ops), counter_totals(server, step.ops)};
  for (size_t index = 0; index < step.intervals.size(); ++index)
    step.intervals[index].counters = {counter_sample(client, index), counter_sample(server, index)};
}

EndHealth assess_end(const EndCounters& counters, const EndWorkers& workers, Nanos window) {
  EndHealth health{.loss = packet_loss(counters, workers.spurious_retries)};
  if (workers.count == 0) return health;
  const auto length = static_cast<double>(window);
  const auto window_share = [&](std::string_view name, size_t among) {
    return std::min(total_of(counters, name).value_or(0) / static_cast<double>(among) / length, 1.0);
  };
  const auto if_notable = [&](double share, double least) {
    return share >= least && share * length >= kLeastTimeLost ? std::min(share, 1.0) : 0;
  };
  // The kernel sums a cgroup's throttled time over its CPUs, also those on which only its other processes ran, so the
  // workers' own CPU time bounds it. The kernel may count it as waiting for a CPU too.
  const double throttled =
      std::min(window_share("throttled_ns", workers.count), 1 - window_share("cpu_ns", workers.count));
  const double waited = std::min(window_share("worst_run_queue_wait_ns", 1), workers.share_of_others.value_or(1));
  health.throttled = if_notable(throttled, kLeastThrottling);
  health.starved =
      if_notable(std::max(waited - throttled, 0.0) + window_share("steal_ns", workers.count), kLeastStarvation);
  return health;
}

void set_reasons(StepResult& step) {
  StepReasons& why = step.reasons;
  if (!step.is_paced()) why.target_ops_per_s = "the step was not paced";
  if (!step.peer_ops) {
    why.peer_ops = step.lost_ops ? "datagrams were lost or repeated outside the window, and the peer counts those too"
                                 : "no worker at the other end takes part";
  }
  const char* const no_times = step.stalls ? "no samples: no operation completed" : "--bw-only takes no timestamps";
  if (!step.response_ns) why.response_ns = why.histograms = why.quiet = no_times;
  if (!step.service_ns) why.service_ns = why.lag_ns = no_times;
  if (!step.stalls) why.stalls = no_times;
  if (!step.counters) {
    why.counters = why.server_clock = why.tail = "--no-explain was given";
    if (!step.loss) why.loss = why.counters;
    if (step.response_ns) why.quiet = why.counters;
    return;
  }
  if (step.response_ns && !step.quiet)
    why.quiet = step.host_delay ? "the hosts paused the workers during nearly all of the step"
                                : "the server did not report when its workers were paused";
  if (!step.loss) why.loss = "neither end counts the packets that it sent and resent";
  // Whatever kept the server's clock from us kept all its counters too.
  const Dictionary<std::string>& of_server = step.counters->server.reasons;
  if (!step.server_clock && !of_server.empty()) why.server_clock = of_server.front().second;
  if (!step.tail) why.tail = step.response_ns ? "none of the sampled operations took longer than the median" : no_times;
}

}  // namespace rackgauge
