// One step: one message size at one offered rate, for one window. docs/reference/results.md describes the keys.
#pragma once

#include <cmath>

#include "result/bench/counters.h"
#include "result/bench/tail.h"
#include "stats/arrival.h"
#include "stats/datagram_counts.h"
#include "stats/distribution.h"
#include "stats/stalls.h"

namespace rackgauge {

// A rate that a saved file lacks. Our own runs always have their rates.
inline constexpr double kUnknownRate = std::numeric_limits<double>::quiet_NaN();
inline std::optional<double> if_known(double rate) { return std::isnan(rate) ? std::nullopt : std::optional(rate); }

// Why a step was run.
enum class StepRole { kSingle, kPeak, kSweep, kRefine, kProbe, kConfirm, kRepeat };

inline constexpr auto kStepRoles = std::to_array<Named<StepRole>>({{"single", StepRole::kSingle},
                                                                   {"peak", StepRole::kPeak},
                                                                   {"sweep", StepRole::kSweep},
                                                                   {"refine", StepRole::kRefine},
                                                                   {"probe", StepRole::kProbe},
                                                                   {"confirm", StepRole::kConfirm},
                                                                   {"repeat", StepRole::kRepeat}});
constexpr const auto& names_of(StepRole) { return kStepRoles; }

struct StepRequest {
  StepRole role = StepRole::kSingle;
  uint64_t size = 0;
  std::optional<double> rate;  // Operations per second and thread; none is unpaced.
  uint64_t pass = 0;           // Of --repeat.
  RACKGAUGE_FIELDS(open_ended(role), keyed("repeat", pass), keyed("size_bytes", size),
                   if_set(keyed("target_ops_per_s_per_thread", rate)))
};

// Reasons to read a step's figures with care. docs/reference/method.md defines each.
enum class Flag {
  kSaturated,
  kGeneratorBound,
  kFewSamples,
  kOversubscribed,
  kSimulated,
  kLossy,
  kBusyHost,
  kThrottled
};

inline constexpr auto kFlags = std::to_array<Named<Flag>>({{"saturated", Flag::kSaturated},
                                                           {"generator-bound", Flag::kGeneratorBound},
                                                           {"few-samples", Flag::kFewSamples},
                                                           {"oversubscribed", Flag::kOversubscribed},
                                                           {"simulated", Flag::kSimulated},
                                                           {"lossy", Flag::kLossy},
                                                           {"busy-host", Flag::kBusyHost},
                                                           {"throttled", Flag::kThrottled}});
constexpr const auto& names_of(Flag) { return kFlags; }

// What else could mislead a reader of a step's figures. Unlike a flag, it changes no search and no verdict.
enum class Remark { kUneven, kBacklog, kShortWindow };

inline constexpr auto kRemarks = std::to_array<Named<Remark>>(
    {{"uneven", Remark::kUneven}, {"backlog", Remark::kBacklog}, {"short window", Remark::kShortWindow}});
constexpr const auto& names_of(Remark) { return kRemarks; }

// In nanoseconds. Only a file from another program has some of them and not the rest.
struct Percentiles {
  // None for an empty distribution.
  static std::optional<Percentiles> of(const Distribution& times);
  // In the order of kStatisticNames.
  std::array<std::optional<double>, kStatisticNames.size()> all() const {
    return {min, mean, p50, p90, p99, p99_9, p99_99, p99_999, max};
  }
  bool operator==(const Percentiles&) const = default;

  std::optional<double> min, mean, p50, p90, p99, p99_9, p99_99, p99_999, max;
  RACKGAUGE_FIELDS(min, mean, p50, p90, p99, keyed("p99.9", p99_9), keyed("p99.99", p99_99), keyed("p99.999", p99_999),
                   max)
};

// Stored in HdrHistogram's encoding. Once it has been read back, its minimum, mean and maximum are only as exact as its
// buckets, so take those from the Percentiles. A damaged one reads as empty.
struct StoredHistogram : Distribution {};

template <>
struct JsonText<StoredHistogram> {
  static std::string save(const StoredHistogram& histogram);
  static StoredHistogram load(std::string_view text);
};

struct StepHistograms {
  StoredHistogram response;  // From due to completed; for what was never sent, its wait so far; and what was lost.
  StoredHistogram service;   // From posted to completed.
  StoredHistogram lag;       // From due to posted.
  RACKGAUGE_FIELDS(keyed("response_ns", response), keyed("service_ns", service), keyed("lag_ns", lag))
};

struct WorkerResult {
  RunEnd end = RunEnd::kClient;  // Where it offered load from.
  std::optional<unsigned> cpu;
  std::optional<unsigned> peer_cpu;  // Of the worker that answered it.
  uint64_t ops = 0;
  uint64_t unsent_ops = 0;
  double ops_per_s = kUnknownRate;
  std::optional<Percentiles> response_ns, service_ns, lag_ns;
  std::optional<uint64_t> lost_ops;
  RACKGAUGE_FIELDS(end, cpu, peer_cpu, ops, unsent_ops, if_set(lost_ops), ops_per_s, response_ns, service_ns, lag_ns)
};

struct IntervalResult {
  Nanos start = 0;  // From the start of the window.
  Nanos length = 0;
  uint64_t ops = 0;
  double ops_per_s = kUnknownRate;
  std::optional<uint64_t> p99_ns;  // Of the response time; none without samples.
  std::optional<uint64_t> max_ns;
  std::optional<BothEnds<CounterSample>> counters;
  std::string encoded_response;  // The response times, as encode_hdr() gives them, if the plan keeps them for a log.
  RACKGAUGE_FIELDS(in_seconds(start), in_seconds(length), ops, ops_per_s, p99_ns, max_ns, if_set(counters),
                   not_stored(encoded_response))
};

// To get from the server's CLOCK_MONOTONIC to the client's, at the start of the window.
struct ClockOffset {
  Nanos offset_ns = 0;
  Nanos error_ns = 0;
  RACKGAUGE_FIELDS(offset_ns, error_ns)
};

// The part of a step's window that no stall of either host touched, nor the backlog that such a stall left.
struct Quiet {
  double share = 0;  // Of the window.
  uint64_t ops = 0;
  Percentiles response_ns;
  // The least and the greatest median of five consecutive parts, which bound the true median with 94% confidence.
  std::optional<double> median_low_ns, median_high_ns;
  RACKGAUGE_FIELDS(share, ops, response_ns, median_low_ns, median_high_ns)
};

// The load that one end offered in a step.
struct DirectionResult {
  RunEnd from = RunEnd::kClient;
  uint64_t ops = 0;
  double ops_per_s = kUnknownRate;
  double bytes_per_s = kUnknownRate;
  std::optional<Percentiles> response_ns;
  std::optional<uint64_t> lost_ops;
  RACKGAUGE_FIELDS(from, ops, if_set(lost_ops), ops_per_s, bytes_per_s, response_ns)
};

// For each member of a step that has no value, why.
struct StepReasons {
  std::string target_ops_per_s, peer_ops, response_ns, service_ns, lag_ns, histograms, stalls, counters, server_clock,
      tail, loss, quiet;
  RACKGAUGE_FIELDS(if_set(target_ops_per_s), if_set(peer_ops), if_set(response_ns), if_set(service_ns), if_set(lag_ns),
                   if_set(histograms), if_set(stalls), if_set(counters), if_set(server_clock), if_set(tail),
                   if_set(loss), if_set(quiet))
};

// Where a saved file lacks the size, the threads or the window, they are 0, which no step can have.
struct StepResult {
  // Sets the three rates, from `request`, `threads`, `ops` and `window`.
  void update_rates();
  // Sets each end's health, and the loss and flags that follow from it.
  void set_health(const EndHealth& client, const EndHealth& server);

  void set_datagram_counts(const DatagramCounts& counts);

  // Sets or clears a flag, and keeps the flags in the order of kFlags.
  void set_flag(Flag flag, bool is_set);

  // These give empty values in place of a member that has none.
  Percentiles response() const { return response_ns.value_or(Percentiles()); }
  Percentiles service() const { return service_ns.value_or(Percentiles()); }
  const StepHistograms& latencies() const;
  Stalls stall_times() const { return stalls.value_or(Stalls()); }
  EndHealth health_at(RunEnd end) const { return health ? (*health)[end] : EndHealth(); }

  // Any statistic of the response time, such as p99.5.
  std::optional<double> response_at(const Statistic& statistic) const;
  uint64_t lost() const { return lost_ops.value_or(0); }
  // The share of the window in which the link lost everything.
  double blackout_share() const;
  // Whether a percentile of the response time, with this value, is a lost operation.
  bool ranks_as_lost(std::optional<double> response) const {
    return lost_as_ns && response >= static_cast<double>(*lost_as_ns);
  }
  bool is_paced() const { return target_ops_per_s.has_value(); }
  bool has(Flag flag) const;
  bool kept_up() const { return !has(Flag::kSaturated); }
  bool mostly_stalled() const { return stall_times().total + stall_times().in_warmup > window / 2; }
  // Nothing completed for longer than a pause of a host, or a resend or two, explains.
  bool had_outage() const;
  bool lost_packets() const { return loss && loss->is_notable(); }
  // Something other than the load held the step back, so its falling short says nothing about the link's capacity.
  bool was_disturbed() const;
  // It carried all that the link could: our workers had time to spare, or on a busy host, their stalls cost nothing.
  bool was_limited_by_link() const;
  // The best rate of operations that were both posted and completed within one interval, or else of the window.
  double peak_ops_per_s() const;

  StepRequest request;
  unsigned threads = 0;                    // Of both ends, if both offered load.
  std::optional<double> target_ops_per_s;  // None if unpaced.
  std::optional<Nanos> start_monotonic;
  std::optional<Nanos> start_unix;
  Nanos window = 0;  // Summed over the turns.
  // An automatic sweep measures a step in turns, between which its other steps run. The intervals then have pauses.
  uint64_t turns = 1;
  uint64_t ops = 0;
  uint64_t unsent_ops = 0;
  // On a link that may lose operations: see DatagramCounts. Lost operations are not among `ops`.
  std::optional<uint64_t> lost_ops, reordered_ops, duplicate_ops, late_ops, receiver_dropped_ops;
  std::optional<uint64_t> blackout_ns;  // Summed over the workers.
  bool ended_in_outage = false;
  std::optional<uint64_t> lost_as_ns;  // The response time that stands for a lost operation. All others are shorter.
  std::optional<uint64_t> peer_ops;    // As the peer's workers counted them, if it has any.
  double ops_per_s = kUnknownRate;
  double bytes_per_s = kUnknownRate;
  // Operations per second and thread that fell due: the target, but for the luck of Poisson arrivals. 0 if unpaced.
  double offered_rate = 0;
  // The share of the offered load that the window did not carry, for whatever reason. 0 if unpaced.
  double shortfall = 0;
  std::optional<Percentiles> response_ns, service_ns, lag_ns;
  std::optional<Quiet> quiet;
  // How long the hosts' usual stalls can hold an operation up. None if they were not observed.
  std::optional<Nanos> host_delay;
  // On a busy host: the rate of completions while both ends ran, if they did so for long enough.
  std::optional<double> unstalled_ops_per_s;
  // In an automatic sweep: the least that was carried by an overloaded turn in which nothing stalled.
  std::optional<double> least_overloaded_ops_per_s;
  std::vector<DirectionResult> directions;  // One for each end that offered load, the client first.
  std::vector<Flag> flags;
  std::vector<Remark> remarks;
  bool overfilled = false;  // A sweep or search filled the link's queue on purpose.
  // Of the steps that repeat one load, only the median one is typical: by p99 if they are paced, and else by bandwidth.
  bool is_typical = true;
  std::optional<PacketLoss> loss;  // Of the end that lost the larger share.
  std::optional<Stalls> stalls;    // Of the worker that had the most.
  std::optional<IntervalResult> worst_interval;
  std::vector<IntervalResult> intervals;
  std::vector<WorkerResult> workers;
  std::optional<StepHistograms> histograms;
  std::optional<BothEnds<CounterTotals>> counters;
  std::optional<BothEnds<EndHealth>> health;
  std::optional<ClockOffset> server_clock;
  std::optional<Tail> tail;
  StepReasons reasons;
  Arrival arrival;              // The run's, also for an unpaced step.
  uint64_t most_in_flight = 0;  // Threads times depth.
  // If the plan keeps them: the response time of each of the client's operations, worker by worker, as they completed.
  std::vector<Nanos> every_response;
  RACKGAUGE_FIELDS(flattened(request), threads, target_ops_per_s, keyed("start_monotonic_ns", start_monotonic),
                   keyed("start_unix_ns", start_unix), in_seconds(window), turns, ops, unsent_ops, if_set(lost_ops),
                   if_set(reordered_ops), if_set(duplicate_ops), if_set(late_ops), if_set(receiver_dropped_ops),
                   if_set(blackout_ns), if_set(ended_in_outage), if_set(lost_as_ns), peer_ops, ops_per_s, bytes_per_s,
                   keyed("offered_ops_per_s_per_thread", offered_rate), shortfall, response_ns, service_ns, lag_ns,
                   quiet, if_set(keyed("host_delay_ns", host_delay)), if_set(unstalled_ops_per_s),
                   if_set(least_overloaded_ops_per_s), directions, open_ended(flags), open_ended(remarks), overfilled,
                   keyed("typical", is_typical), loss, stalls, worst_interval, intervals, workers, histograms, counters,
                   health, server_clock, tail, reasons, not_stored(arrival), not_stored(most_in_flight),
                   not_stored(every_response))
};

// "2.00k ops/s were offered and 412 carried, 79.4% short".
std::string describe_shortfall(const StepResult& step);
// "nothing completed for 2.20 s of 3.00 s".
std::string describe_stalls(const StepResult& step);
// "30 retries in 2837 packets may have been for losses, ...".
std::string describe_doubt(const PacketLoss& loss);
// "saturated few-samples".
std::string flag_names(const StepResult& step);

}  // namespace rackgauge
