#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/names.h"
#include "bench/explain/counters.h"
#include "bench/explain/end_health.h"
#include "bench/explain/tail.h"
#include "load/measurement.h"
#include "stats/statistic.h"

namespace rackgauge {

// Why a step was run.
enum class StepRole { kSingle, kPeak, kSweep, kRefine, kProbe, kConfirm, kRepeat };

inline constexpr auto kStepRoles = std::to_array<Named<StepRole>>({{"single", StepRole::kSingle},
                                                                   {"peak", StepRole::kPeak},
                                                                   {"sweep", StepRole::kSweep},
                                                                   {"refine", StepRole::kRefine},
                                                                   {"probe", StepRole::kProbe},
                                                                   {"confirm", StepRole::kConfirm},
                                                                   {"repeat", StepRole::kRepeat}});

struct StepRequest {
  StepRole role = StepRole::kSingle;
  uint64_t size = 0;
  std::optional<double> rate;  // Operations per second and thread; none is unpaced.
  uint64_t pass = 0;           // Of --repeat.
};

// Reasons to read a step's figures with care. docs/method.md defines each.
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

struct WorkerResult {
  bool at_peer = false;  // It offered load from the server.
  unsigned cpu = 0;
  std::optional<unsigned> peer_cpu;  // Of the worker that answered it.
  uint64_t ops = 0;
  uint64_t unsent_ops = 0;
  std::optional<Summary> response;
  std::optional<Summary> service;
  std::optional<Summary> lag;
};

struct IntervalResult {
  Nanos start = 0;
  Nanos length = 0;
  uint64_t ops = 0;
  std::optional<uint64_t> p99;  // Of the response time; none without samples.
  std::optional<uint64_t> max;

  double ops_per_s() const { return static_cast<double>(ops) / to_seconds(length); }
};

// To get from the server's CLOCK_MONOTONIC to ours, at the start of the window.
struct ClockOffset {
  Nanos add = 0;
  Nanos error = 0;
};

struct StepResult {
  StepRequest request;
  Arrival arrival;  // The run's, also for an unpaced step.
  Nanos start_monotonic = 0;
  Nanos start_unix = 0;
  Nanos window = 0;
  uint64_t ops = 0;
  uint64_t unsent_ops = 0;
  std::optional<uint64_t> peer_ops;  // As the peer's workers counted them, if it has any.
  // The share of the offered load that the window did not carry, for whatever reason. 0 if unpaced.
  double shortfall = 0;
  // Operations per second and thread that fell due: the target, but for the luck of Poisson arrivals. 0 if unpaced.
  double offered_rate = 0;
  Stalls stalls;            // Of the worker that had the most.
  bool overfilled = false;  // A sweep or search filled the link's queue on purpose.
  uint64_t most_in_flight = 0;
  Latencies latencies;
  std::vector<Flag> flags;
  std::vector<WorkerResult> workers;
  std::vector<IntervalResult> intervals;
  EndCounters client_counters;  // Empty unless the step is explained.
  EndCounters server_counters;
  EndHealth client;
  EndHealth server;
  std::optional<ClockOffset> server_clock;
  std::optional<Tail> tail;

  unsigned threads() const { return workers.size(); }
  double ops_per_s() const { return static_cast<double>(ops) / to_seconds(window); }
  double bytes_per_s() const { return ops_per_s() * static_cast<double>(request.size); }
  std::optional<double> target_ops_per_s() const {
    return request.rate ? std::optional(*request.rate * threads()) : std::nullopt;
  }
  bool has(Flag flag) const;
  bool kept_up() const;
  bool mostly_stalled() const { return stalls.total + stalls.in_warmup > window / 2; }
  // It was silent for longer than a pause of a host, or a resend or two, explains.
  bool had_outage() const;
  // Of the end that lost the larger share. None if neither was counted.
  std::optional<Loss> loss() const;
  bool lost_packets() const { return loss().value_or(Loss()).is_notable(); }
  // Something other than the load held the step back, so its falling short says nothing about the link's capacity.
  bool was_disturbed() const;
  const IntervalResult& slowest_interval() const;
  // The best rate of operations that were both posted and completed within one interval, or else of the window.
  double peak_ops_per_s() const;
};

// What the measurement itself cannot tell.
struct StepCircumstances {
  Arrival arrival;
  bool oversubscribed = false;
  bool simulated = false;
  std::optional<uint64_t> peer_ops;
};

// A step's result, and its intervals with their whole histograms, which are too many to keep for every step.
struct ConcludedStep {
  StepResult result;
  std::vector<Interval> intervals;
};

// It takes the intervals out of the measurement.
ConcludedStep conclude_step(const StepRequest& request, Measurement& measurement,
                            const StepCircumstances& circumstances);

// Sets each end's health, and the flags that follow from it.
void set_health(StepResult& step, const EndHealth& client, const EndHealth& server);

// "2.00k ops/s were offered and 412 carried, 79.4% short".
std::string shortfall_words(const StepResult& step);
// "nothing completed for 2.20 s of 3.00 s".
std::string stall_words(const StepResult& step);

}  // namespace rackgauge
