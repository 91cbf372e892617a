#include "bench/step_result.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"

namespace rackgauge {
namespace {

constexpr double kToleratedShortfall = 0.01;
// Under Poisson arrivals a queue that keeps up still holds a few operations at any moment, such as the window's end.
constexpr double kUsualPoissonQueue = 3;
constexpr double kMostToleratedShortfall = 0.25;
constexpr double kDisturbingStalls = 0.1;
// TCP takes 0.6 s to get past two losses of one packet. Without any loss, it was more likely a host that paused.
constexpr Nanos kOutageWithLoss = kSecond;
constexpr Nanos kOutage = 2 * kSecond;
constexpr uint64_t kEnoughSamples = 1000;  // With fewer, p99.9 is just the maximum.
constexpr Nanos kNegligibleLag = kMicrosecond;
constexpr double kRarelyBlocked = 0.1;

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
    totals.most_ops = std::max(totals.most_ops, outcome.ops);
    totals.sum.unsent += outcome.unsent;
    totals.behind_s += to_seconds(outcome.behind);
    totals.blocked_s += to_seconds(outcome.blocked);
    totals.sum.last_completion = std::max(totals.sum.last_completion, outcome.last_completion);
    totals.shortest_offer = std::min(totals.shortest_offer, outcome.offered_for);
    totals.longest_offer = std::max(totals.longest_offer, outcome.offered_for);
  }
  return totals;
}

double due_ops(const StepResult& step) { return static_cast<double>(step.ops) + static_cast<double>(step.unsent_ops); }

double unsent_share(const StepResult& step) {
  return step.unsent_ops == 0 ? 0 : static_cast<double>(step.unsent_ops) / due_ops(step);
}

double offered_rate_of(const StepResult& step, const Totals& totals) {
  if (step.arrival.kind != Arrival::Kind::kPoisson || !step.request.rate) return step.request.rate.value_or(0);
  return due_ops(step) / step.threads() / to_seconds(std::max<Nanos>(totals.longest_offer, 1));
}

// The window stretches until the last operation has completed, so that bytes waiting in a buffer never
// count as carried. A link that keeps its schedule is not charged for its own delay: were it, a long
// link would seem to fall short of every rate.
Nanos window_of(const StepResult& step, const Totals& totals) {
  const Distribution& service = step.latencies.service;
  const bool on_schedule = step.request.rate && !service.empty() && unsent_share(step) <= kToleratedShortfall;
  Nanos taken = totals.sum.last_completion;
  if (on_schedule && totals.most_ops > 1) {
    // That delay may be all transfer time, so what is left spans one operation fewer than were carried.
    const Nanos rest = taken - static_cast<Nanos>(service.min());
    taken = std::min(taken, rest + rest / static_cast<Nanos>(totals.most_ops - 1));
  }
  return std::max({totals.shortest_offer, taken, Nanos{1}});
}

double shortfall_of(const StepResult& step, const Totals& totals) {
  if (!step.request.rate) return 0;
  // An operation that falls due just before the close has the whole of its turn, even where that reaches past it.
  const double turns_s = step.offered_rate > 0 ? due_ops(step) / step.threads() / step.offered_rate : 0;
  const double on_time = std::min(std::max(to_seconds(totals.longest_offer), turns_s) / to_seconds(step.window), 1.0);
  return 1 - (1 - unsent_share(step)) * on_time;
}

// Operations were late although the link had room for them.
bool is_generator_bound(const StepResult& step, const Totals& totals) {
  if (!step.request.rate || totals.blocked_s > kRarelyBlocked * totals.behind_s) return false;
  if (step.latencies.lag.empty()) return !step.kept_up();
  return step.latencies.lag.percentile(50) > std::max<uint64_t>(step.latencies.service.percentile(50), kNegligibleLag);
}

std::vector<Flag> flags_of(const StepResult& step, const Totals& totals, const StepCircumstances& circumstances) {
  std::vector<Flag> flags;
  if (!step.kept_up()) flags.push_back(Flag::kSaturated);
  if (is_generator_bound(step, totals)) flags.push_back(Flag::kGeneratorBound);
  if (step.ops < kEnoughSamples) flags.push_back(Flag::kFewSamples);
  if (circumstances.oversubscribed) flags.push_back(Flag::kOversubscribed);
  if (circumstances.simulated) flags.push_back(Flag::kSimulated);
  return flags;
}

WorkerResult result_of(const WorkerMeasurement& worker) {
  return {.ops = worker.outcome.ops,
          .unsent_ops = worker.outcome.unsent,
          .response = summarise(worker.latencies.response),
          .service = summarise(worker.latencies.service),
          .lag = summarise(worker.latencies.lag)};
}

IntervalResult result_of(const Interval& interval) {
  IntervalResult result{.start = interval.start, .length = interval.length, .ops = interval.ops};
  if (!interval.response.empty()) {
    result.p99 = interval.response.percentile(99);
    result.max = interval.response.max();
  }
  return result;
}

}  // namespace

bool StepResult::has(Flag flag) const { return std::ranges::find(flags, flag) != flags.end(); }

bool StepResult::kept_up() const {
  if (shortfall <= kToleratedShortfall) return true;
  return arrival.kind == Arrival::Kind::kPoisson && shortfall <= kMostToleratedShortfall &&
         shortfall * due_ops(*this) <= kUsualPoissonQueue * threads();
}

bool StepResult::had_outage() const {
  return std::max(stalls.longest, stalls.in_warmup) >= (lost_packets() ? kOutageWithLoss : kOutage);
}

std::optional<Loss> StepResult::loss() const {
  return !client.loss || (server.loss && server.loss->share() > client.loss->share()) ? server.loss : client.loss;
}

// The stalls of a link that loses packets are its retransmission timeouts, and so part of its capacity.
bool StepResult::was_disturbed() const {
  return has(Flag::kBusyHost) || has(Flag::kThrottled) ||
         (to_seconds(stalls.total) > kDisturbingStalls * to_seconds(window) && !lost_packets());
}

const IntervalResult& StepResult::slowest_interval() const {
  return *std::ranges::min_element(intervals, {}, &IntervalResult::ops_per_s);
}

double StepResult::peak_ops_per_s() const {
  double peak = ops_per_s();
  for (const IntervalResult& interval : intervals) {
    peak = std::max(
        peak, static_cast<double>(interval.ops - std::min(interval.ops, most_in_flight)) / to_seconds(interval.length));
  }
  return peak;
}

ConcludedStep conclude_step(const StepRequest& request, Measurement& measurement,
                            const StepCircumstances& circumstances) {
  const Totals totals = add_up(measurement.workers);
  StepResult step{.request = request,
                  .arrival = circumstances.arrival,
                  .start_monotonic = measurement.start_monotonic,
                  .start_unix = measurement.start_unix,
                  .ops = totals.sum.ops,
                  .unsent_ops = totals.sum.unsent,
                  .peer_ops = circumstances.peer_ops};
  for (const WorkerMeasurement& worker : measurement.workers) {
    step.latencies.merge(worker.latencies);
    step.workers.push_back(result_of(worker));
    const Stalls& stalls = worker.stalls;
    if (stalls.total + stalls.in_warmup > step.stalls.total + step.stalls.in_warmup) step.stalls = stalls;
  }
  step.offered_rate = offered_rate_of(step, totals);
  step.window = window_of(step, totals);
  step.shortfall = shortfall_of(step, totals);
  step.flags = flags_of(step, totals, circumstances);
  std::vector<Interval> intervals = std::move(measurement.series).finish(step.window);
  for (const Interval& interval : intervals) step.intervals.push_back(result_of(interval));
  return {std::move(step), std::move(intervals)};
}

void set_health(StepResult& step, const EndHealth& client, const EndHealth& server) {
  step.client = client;
  step.server = server;
  if (step.lost_packets()) step.flags.push_back(Flag::kLossy);
  if (client.starved + server.starved > 0) step.flags.push_back(Flag::kBusyHost);
  if (client.throttled + server.throttled > 0) step.flags.push_back(Flag::kThrottled);
}

std::string shortfall_words(const StepResult& step) {
  return fmt::format("{} ops/s were offered and {} carried, {:.1f}% short",
                     format_rate(step.offered_rate * step.threads()), format_rate(step.ops_per_s()),
                     100 * step.shortfall);
}

std::string stall_words(const StepResult& step) {
  const Stalls& stalls = step.stalls;
  if (stalls.in_warmup > stalls.total)
    return fmt::format("nothing completed for {} of the warm-up", format_time(stalls.in_warmup));
  return fmt::format("nothing completed{} for {} of {}", step.threads() > 1 ? " on one connection" : "",
                     format_time(stalls.total), format_time(step.window));
}

}  // namespace rackgauge
