#include "base/crypto.h"
#include "base/json/codec.h"
#include "base/safe_text.h"
#include "bench/control/messages.h"
#include "bench/limits.h"

namespace rackgauge::control {
namespace {

// So that the counts of all of a step's histograms can be added without overflow.
constexpr uint64_t kMostSamples = 1ULL << 52;
constexpr Nanos kLongestTime = 2 * limits::kMaxDuration;

struct WireHistogram {
  uint64_t sum_high = 0;
  uint64_t sum_low = 0;
  uint64_t count = 0;
  uint64_t min = 0;
  uint64_t max = 0;
  std::string buckets;  // PackedCounts, in base64.
  RACKGAUGE_FIELDS(if_set(sum_high), sum_low, count, min, max, buckets)
};

struct WireWorker {
  WindowOutcome outcome;
  uint64_t unmeasured_ops = 0;
  uint64_t unmeasured_mishaps = 0;
  Stalls stalls;
  WireHistogram response;
  WireHistogram service;
  WireHistogram lag;
  Gaps gaps;
  std::vector<Span> silences;
  Nanos mean_silence = 0;
  // Thousands of operations are read far faster as lists of numbers than as objects.
  std::vector<Nanos> sampled;  // For each: due, posted, done, backlog_since and was_queued.
  std::vector<double> weights;
  std::vector<Nanos> traced;  // For each: due, and its response time.
  WireStamps stamps;
  RACKGAUGE_FIELDS(flattened(outcome), unmeasured_ops, if_set(unmeasured_mishaps), stalls, response, service, lag,
                   flattened(gaps), silences, mean_silence, sampled, weights, traced, flattened(stamps))
};

struct WireInterval {
  Nanos start = 0;
  uint64_t ops = 0;
  WireHistogram response;
  RACKGAUGE_FIELDS(start, ops, response)
};

struct WireMeasurement {
  Nanos start_monotonic = 0;
  Rows<WireWorker> workers;
  Rows<WireInterval> intervals;
  RACKGAUGE_FIELDS(start_monotonic, workers, intervals)
};

void require(bool condition, const char* otherwise) {
  if (!condition) throw Error(otherwise);
}

void require_times(std::initializer_list<Nanos> times) {
  require(std::min(times) >= 0 && std::max(times) <= kLongestTime, "a time is out of range");
}

bool agree(const Moments& moments, const PackedCounts& counts) {
  Uint128 samples = 0;
  PackedCounts::Reader reader(counts);
  while (const std::optional<Bucket> bucket = reader.next()) {
    if (bucket->index < buckets::index_of(moments.min) || bucket->index > buckets::index_of(moments.max)) return false;
    samples += bucket->count;
  }
  return samples == moments.count && moments.sum >= samples * moments.min && moments.sum <= samples * moments.max;
}

WireHistogram to_wire(const Distribution& times) {
  const Moments& moments = times.moments();
  return {static_cast<uint64_t>(moments.sum >> 64),
          static_cast<uint64_t>(moments.sum),
          moments.count,
          moments.min,
          moments.max,
          to_base64(times.packed_counts().bytes())};
}

Distribution from_wire(const WireHistogram& wire) {
  const Moments moments{Uint128{wire.sum_high} << 64 | wire.sum_low, wire.count, wire.min, wire.max};
  require(wire.count <= kMostSamples && wire.max <= kLongestTime, "a histogram is out of range");
  std::optional<PackedCounts> counts = PackedCounts::from_bytes(from_base64(wire.buckets));
  if (!counts || !agree(moments, *counts)) throw Error("a histogram disagrees with its own figures");
  // Pooling takes the least of the minimums, so an empty histogram must have the highest.
  return wire.count == 0 ? Distribution() : Distribution(moments, std::move(*counts));
}

Nanos bounded(Nanos time) { return std::clamp(time, -kLongestTime, kLongestTime); }

void bound_times(Gaps& gaps) {
  for (Nanos* length : {&gaps.floor, &gaps.worked, &gaps.waited}) *length = std::max<Nanos>(bounded(*length), 0);
  move_times(gaps.spans, bounded);
}

WireWorker to_wire(const WorkerMeasurement& worker) {
  WireWorker wire{worker.outcome,
                  worker.unmeasured_ops,
                  worker.unmeasured_mishaps,
                  worker.stalls,
                  to_wire(worker.latencies.response),
                  to_wire(worker.latencies.service),
                  to_wire(worker.latencies.lag),
                  worker.gaps,
                  worker.sample.silences,
                  worker.sample.mean_silence};
  for (const SampledOp& op : worker.sample.ops) {
    wire.sampled.insert(wire.sampled.end(), {op.due, op.posted, op.done, op.backlog_since, op.was_queued ? 1 : 0});
    wire.weights.push_back(op.weight);
  }
  for (const TracedOp& op : worker.trace) wire.traced.insert(wire.traced.end(), {op.due, op.response()});
  wire.stamps = WireStamps::of(worker.stamps);
  return wire;
}

WorkerMeasurement from_wire(const WireWorker& wire) {
  constexpr size_t kNumbersPerSample = 5;
  const WindowOutcome& outcome = wire.outcome;
  require_times({outcome.offered_for, outcome.last_completion, outcome.behind, outcome.blocked, wire.stalls.total,
                 wire.stalls.longest, wire.stalls.in_warmup, wire.mean_silence});
  require_times({outcome.datagrams.value_or(DatagramCounts()).blackout});
  require(outcome.lost() <= kMostSamples, "a count is out of range");
  require(wire.sampled.size() == kNumbersPerSample * wire.weights.size() && wire.traced.size() % 2 == 0,
          "a list of operations is cut short");
  WorkerMeasurement worker{.outcome = outcome,
                           .unmeasured_ops = wire.unmeasured_ops,
                           .unmeasured_mishaps = wire.unmeasured_mishaps,
                           .latencies = {from_wire(wire.response), from_wire(wire.service), from_wire(wire.lag)},
                           .stalls = wire.stalls,
                           .gaps = wire.gaps,
                           .sample = {.silences = wire.silences, .mean_silence = wire.mean_silence},
                           .at_server = true,
                           .stamps = wire.stamps.unpack()};
  bound_times(worker.gaps);
  move_times(worker.sample.silences, bounded);
  for (size_t index = 0; index < wire.weights.size(); ++index) {
    const auto time = [&](size_t field) { return bounded(wire.sampled[kNumbersPerSample * index + field]); };
    const double weight = wire.weights[index];
    require(weight > 0 && weight <= kMostSamples, "a sample's weight is out of range");
    worker.sample.ops.push_back({time(0), time(1), time(2), time(3), time(4) != 0, weight});
  }
  for (size_t index = 0; index < wire.traced.size(); index += 2) {
    const Nanos due = bounded(wire.traced[index]);
    worker.trace.push_back({due, due + bounded(wire.traced[index + 1])});
  }
  return worker;
}

Error malformed(std::string_view subject, const Error& cause) {
  return Error(fmt::format("the server's {} malformed: {}", subject, cause.what()),
               "run the same release of rackgauge at both ends");
}

}  // namespace

WireStamps WireStamps::of(std::span<const OpStamps> stamps) {
  WireStamps wire;
  for (const auto& [op, start, stack, away, wait] : stamps)
    wire.numbers.insert(wire.numbers.end(), {static_cast<Nanos>(op), start, stack, away, wait});
  return wire;
}

std::vector<OpStamps> WireStamps::unpack() const {
  constexpr size_t kNumbersPerOp = 5;
  std::vector<OpStamps> stamps;
  for (size_t at = 0; at + kNumbersPerOp <= numbers.size(); at += kNumbersPerOp) {
    const auto length = [&](size_t field) { return std::max<Nanos>(bounded(numbers[at + field]), 0); };
    stamps.push_back({static_cast<uint64_t>(numbers[at]), bounded(numbers[at + 1]), length(2), length(3), length(4)});
  }
  std::ranges::sort(stamps, {}, &OpStamps::op);
  return stamps;
}

std::string encode_measurement(const Measurement& measurement) {
  const auto workers = [&](const Rows<WireWorker>::Take& take) {
    for (const WorkerMeasurement& worker : measurement.workers) take(to_wire(worker));
  };
  const auto intervals = [&](const Rows<WireInterval>::Take& take) {
    for (const Interval& interval : measurement.series.so_far())
      take({interval.start, interval.ops, to_wire(interval.response)});
  };
  return to_json(
      WireMeasurement{measurement.start_monotonic, Rows<WireWorker>(workers), Rows<WireInterval>(intervals)});
}

Measurement decode_measurement(std::string_view text) try {
  const auto wire = from_peer_json<WireMeasurement>(text);
  Measurement measurement{.start_monotonic = std::clamp<Nanos>(wire.start_monotonic, 0, kNever / 2)};
  wire.workers.for_each([&](const WireWorker& worker) {
    require(measurement.workers.size() < limits::kMaxThreads, "it has too many workers");
    measurement.workers.push_back(from_wire(worker));
  });
  size_t intervals = 0;
  wire.intervals.for_each([&](const WireInterval& interval) {
    require(++intervals <= IntervalSeries::kMaxIntervals + 1, "it has too many intervals");
    require_times({interval.start});
    measurement.series.add(interval.start, interval.ops, from_wire(interval.response));
  });
  return measurement;
} catch (const Error& error) {
  throw malformed("measurement is", error);
}

std::string encode_stats(const EndStats& stats) {
  // The client passes each blob through terminal_text(), which must not change the length that it was told to expect.
  return terminal_text(to_json(stats));
}

EndStats decode_stats(std::string_view text) try {
  auto stats = from_peer_json<EndStats>(text);
  for (Gaps& gaps : stats.gaps) bound_times(gaps);
  if (stats.culprits) stats.culprits->make_safe(kLongestTime);
  return stats;
} catch (const Error& error) {
  throw malformed("counters are", error);
}

}  // namespace rackgauge::control
