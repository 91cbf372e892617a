// Numbers and base64 words with spaces between them.
#include "bench/control/measurement_text.h"

#include <fmt/core.h>

#include <charconv>

#include "base/crypto.h"
#include "bench/limits.h"
#include "stats/buckets.h"

namespace rackgauge::control {
namespace {

// So that all of a step's histograms can be pooled.
constexpr uint64_t kMostSamples = 1ULL << 52;

bool agree(const Moments& moments, const PackedCounts& counts) {
  Uint128 samples = 0;
  PackedCounts::Reader reader(counts);
  while (const std::optional<Bucket> bucket = reader.next()) {
    if (bucket->index < buckets::index_of(moments.min) || bucket->index > buckets::index_of(moments.max)) return false;
    samples += bucket->count;
  }
  return samples == moments.count && moments.sum >= samples * moments.min && moments.sum <= samples * moments.max;
}

class Writer {
 public:
  void number(auto value) { text_ += fmt::format("{} ", static_cast<uint64_t>(value)); }

  void distribution(const Distribution& value) {
    const Moments& moments = value.moments();
    text_ +=
        fmt::format("{} {} {} {} {} {} ", static_cast<uint64_t>(moments.sum >> 64), static_cast<uint64_t>(moments.sum),
                    moments.count, moments.min, moments.max, to_base64(value.packed_counts().bytes()));
  }

  std::string take() { return std::move(text_); }

 private:
  std::string text_;
};

class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  template <typename Number>
  void number(Number& value, uint64_t highest = std::is_signed_v<Number> ? 2 * limits::kMaxDuration : UINT64_MAX) {
    const std::string_view digits = word();
    uint64_t parsed = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), parsed);
    if (error != std::errc() || end != digits.end() || parsed > highest) throw malformed();
    value = static_cast<Number>(parsed);
  }

  void distribution(Distribution& value) {
    uint64_t high = 0;
    Moments moments;
    number(high);
    number(moments.sum);
    moments.sum |= Uint128{high} << 64;
    number(moments.count, kMostSamples);
    number(moments.min);
    number(moments.max, 2 * limits::kMaxDuration);
    std::optional<PackedCounts> counts = PackedCounts::from_bytes(from_base64(word()));
    if (!counts || !agree(moments, *counts)) throw malformed();
    value = Distribution(moments, std::move(*counts));
  }

 private:
  static Error malformed() {
    return Error("the server's measurement is malformed", "run the same release of rackgauge at both ends");
  }

  std::string_view word() {
    const size_t end = rest_.find(' ');
    if (end == std::string_view::npos) throw malformed();
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  std::string_view rest_;
};

void fields(auto& archive, auto& worker) {
  for (auto* count : {&worker.outcome.ops, &worker.outcome.unsent, &worker.unmeasured_ops}) archive.number(*count);
  for (auto* time : {&worker.outcome.offered_for, &worker.outcome.last_completion, &worker.outcome.behind,
                     &worker.outcome.blocked}) {
    archive.number(*time);
  }
  archive.number(worker.outcome.end);
  for (auto* times : {&worker.latencies.response, &worker.latencies.service, &worker.latencies.lag})
    archive.distribution(*times);
}

void stall_fields(auto& archive, auto& worker) {
  for (auto* time : {&worker.stalls.total, &worker.stalls.longest, &worker.stalls.in_warmup}) archive.number(*time);
}

}  // namespace

std::string to_text(const Measurement& measurement) {
  Writer writer;
  writer.number(measurement.workers.size());
  for (const WorkerMeasurement& worker : measurement.workers) fields(writer, worker);
  const std::vector<Interval> intervals = measurement.series.so_far();
  writer.number(intervals.size());
  for (const Interval& interval : intervals) {
    writer.number(interval.start);
    writer.number(interval.ops);
    writer.distribution(interval.response);
  }
  for (const WorkerMeasurement& worker : measurement.workers) stall_fields(writer, worker);
  return writer.take();
}

Measurement measurement_from(std::string_view text) {
  Reader reader(text);
  Measurement measurement;
  size_t count = 0;
  reader.number(count, limits::kMaxThreads);
  measurement.workers.resize(count);
  for (WorkerMeasurement& worker : measurement.workers) fields(reader, worker);
  for (reader.number(count, IntervalSeries::kMaxIntervals + 1); count > 0; --count) {
    Interval interval;
    reader.number(interval.start);
    reader.number(interval.ops);
    reader.distribution(interval.response);
    measurement.series.add(interval.start, interval.ops, interval.response);
  }
  for (WorkerMeasurement& worker : measurement.workers) stall_fields(reader, worker);
  return measurement;
}

}  // namespace rackgauge::control
