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
  Stalls stalls;
  WireHistogram response;
  WireHistogram service;
  WireHistogram lag;
  RACKGAUGE_FIELDS(flattened(outcome), unmeasured_ops, stalls, response, service, lag)
};

struct WireInterval {
  Nanos start = 0;
  uint64_t ops = 0;
  WireHistogram response;
  RACKGAUGE_FIELDS(start, ops, response)
};

struct WireMeasurement {
  Rows<WireWorker> workers;
  Rows<WireInterval> intervals;
  RACKGAUGE_FIELDS(workers, intervals)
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

Error malformed(std::string_view subject, const Error& cause) {
  return Error(fmt::format("the server's {} malformed: {}", subject, cause.what()),
               "run the same release of rackgauge at both ends");
}

}  // namespace

std::string encode_measurement(const Measurement& measurement) {
  const auto workers = [&](const Rows<WireWorker>::Take& take) {
    for (const WorkerMeasurement& worker : measurement.workers) {
      take({worker.outcome, worker.unmeasured_ops, worker.stalls, to_wire(worker.latencies.response),
            to_wire(worker.latencies.service), to_wire(worker.latencies.lag)});
    }
  };
  const auto intervals = [&](const Rows<WireInterval>::Take& take) {
    for (const Interval& interval : measurement.series.so_far())
      take({interval.start, interval.ops, to_wire(interval.response)});
  };
  return to_json(WireMeasurement{Rows<WireWorker>(workers), Rows<WireInterval>(intervals)});
}

Measurement decode_measurement(std::string_view text) try {
  const auto wire = from_peer_json<WireMeasurement>(text);
  Measurement measurement;
  wire.workers.for_each([&](const WireWorker& worker) {
    require(measurement.workers.size() < limits::kMaxThreads, "it has too many workers");
    const WindowOutcome& outcome = worker.outcome;
    require_times({outcome.offered_for, outcome.last_completion, outcome.behind, outcome.blocked, worker.stalls.total,
                   worker.stalls.longest, worker.stalls.in_warmup});
    measurement.workers.push_back(
        {.outcome = outcome,
         .unmeasured_ops = worker.unmeasured_ops,
         .latencies = {from_wire(worker.response), from_wire(worker.service), from_wire(worker.lag)},
         .stalls = worker.stalls});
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
  const auto bounded = [](Nanos time) { return std::clamp(time, -kLongestTime, kLongestTime); };
  auto stats = from_peer_json<EndStats>(text);
  for (Gaps& gaps : stats.gaps) {
    gaps.floor = bounded(gaps.floor);
    for (Span& span : gaps.spans) span = {bounded(span.start), bounded(span.end), span.off_cpu};
  }
  return stats;
} catch (const Error& error) {
  throw malformed("counters are", error);
}

}  // namespace rackgauge::control
