#include "agent/outputs/otlp_request.h"

#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "base/safe_text.h"
#include "base/version.h"

namespace rackgauge::agent {
namespace {
namespace otlp_request {

using protozero::pbf_writer;

// Field numbers of opentelemetry-proto, by message.
enum Request : uint32_t { kResourceMetrics = 1 };
enum ResourceMetrics : uint32_t { kResource = 1, kScopeMetrics = 2 };
enum Resource : uint32_t { kResourceAttributes = 1 };
enum KeyValue : uint32_t { kKey = 1, kValue = 2, kStringValue = 1 };
enum ScopeMetrics : uint32_t { kScope = 1, kMetrics = 2, kScopeName = 1, kScopeVersion = 2 };
enum Metric : uint32_t { kName = 1, kDescription = 2, kGauge = 5, kSum = 7, kMetadata = 12 };
enum Sum : uint32_t { kPoints = 1, kTemporality = 2, kIsMonotonic = 3 };
enum NumberDataPoint : uint32_t { kStartTime = 2, kTime = 3, kAsDouble = 4, kPointAttributes = 7, kFlags = 8 };
constexpr int kCumulative = 2;
constexpr uint32_t kNoRecordedValue = 1;

struct Point {
  const sources::TimeSeries* series;
  Nanos start;
  std::optional<double> value;  // None if the series has gone.
};

// RAPL's counters wrap, systemd's start with their units, and nothing is known of a textfile's.
bool counts_from_boot(const sources::MetricFamily& family) {
  return family.name.starts_with("node_") && family.heading == nullptr && !family.name.starts_with("node_rapl_") &&
         !family.name.starts_with("node_systemd_");
}

// For each series of `now`, its place in `before`.
std::vector<std::optional<size_t>> earlier_places(const sources::Sample& before, const sources::Sample& now) {
  std::vector<std::optional<size_t>> places(now.values.size());
  if (before.layout == now.layout) {
    for (size_t index = 0; index < places.size(); ++index) places[index] = index;
    return places;
  }
  std::unordered_map<std::string_view, size_t> by_key;
  for (size_t index = 0; const sources::TimeSeries& series : before.series()) by_key.emplace(series.key, index++);
  for (size_t index = 0; index < places.size(); ++index) {
    if (const auto found = by_key.find(now.series()[index].key); found != by_key.end()) places[index] = found->second;
  }
  return places;
}

// A point for each series of `now`, and then one for each of `before` that has gone.
std::vector<Point> points_after(const sources::Sample& before, std::span<const Nanos> starts,
                                const sources::Sample& now, Nanos time) {
  std::vector<Point> points;
  points.reserve(now.values.size());
  std::vector<bool> remains(before.values.size());
  for (size_t index = 0; const std::optional<size_t> place : earlier_places(before, now)) {
    const double value = now.values[index];
    // A clock that was set back breaks the sequence too.
    const bool continues = place && value >= before.values[*place] && time >= before.unix_ns;
    points.push_back({&now.series()[index++], continues ? starts[*place] : time, value});
    if (place) remains[*place] = true;
  }
  for (size_t index = 0; index < remains.size(); ++index) {
    if (!remains[index]) points.push_back({&before.series()[index], std::min(starts[index], time)});
  }
  return points;
}

void add_attribute(pbf_writer& parent, uint32_t field, std::string_view key, std::string_view value) {
  pbf_writer pair(parent, field);
  pair.add_string(kKey, key.data(), key.size());
  pbf_writer(pair, kValue).add_string(kStringValue, valid_utf8(value));
}

// The points are of one family.
void add_metric(std::span<const Point> points, Nanos time, pbf_writer& scope) {
  const sources::MetricFamily& family = points.front().series->family;
  const bool is_counter = family.type == MetricType::kCounter;
  pbf_writer metric(scope, kMetrics);
  metric.add_string(kName, family.name.data(), family.name.size());
  metric.add_string(kDescription, valid_utf8(family.help));
  // What is neither a counter nor a gauge travels as a gauge, and this gives it back to Prometheus as untyped.
  if (!is_counter && family.type != MetricType::kGauge) add_attribute(metric, kMetadata, "prometheus.type", "unknown");
  pbf_writer data(metric, is_counter ? uint32_t{kSum} : uint32_t{kGauge});
  if (is_counter) data.add_enum(kTemporality, kCumulative);
  if (is_counter) data.add_bool(kIsMonotonic, true);
  for (const Point& each : points) {
    pbf_writer point(data, kPoints);
    if (is_counter) point.add_fixed64(kStartTime, each.start);
    point.add_fixed64(kTime, time);
    // A reader that ignores the flag must not see a 0.
    point.add_double(kAsDouble, each.value.value_or(std::numeric_limits<double>::quiet_NaN()));
    if (!each.value) point.add_uint32(kFlags, kNoRecordedValue);
    for (const sources::Label& label : each.series->labels())
      add_attribute(point, kPointAttributes, label.name, label.value);
  }
}

void add_metrics(std::vector<Point> points, Nanos time, pbf_writer& scope) {
  const auto family_name = [](const Point& point) { return point.series->family.name; };
  if (!points.empty() && !points.back().value) std::ranges::stable_sort(points, {}, family_name);
  for (auto first = points.begin(); first != points.end();) {
    const auto last =
        std::find_if(first, points.end(), [&](const Point& each) { return family_name(each) != family_name(*first); });
    add_metric({first, last}, time, scope);
    first = last;
  }
}

// `fill` adds the metrics.
std::string enclose(const std::string& host_name, const std::function<void(pbf_writer&)>& fill) {
  std::string bytes;
  pbf_writer request(bytes);
  {
    pbf_writer all(request, kResourceMetrics);
    {
      pbf_writer resource(all, kResource);
      add_attribute(resource, kResourceAttributes, "service.name", "rackgauge");
      add_attribute(resource, kResourceAttributes, "service.instance.id", host_name);
      add_attribute(resource, kResourceAttributes, "host.name", host_name);
    }
    pbf_writer metrics(all, kScopeMetrics);
    {
      pbf_writer scope(metrics, kScope);
      scope.add_string(kScopeName, "rackgauge");
      scope.add_string(kScopeVersion, std::string(kVersionText));
    }
    fill(metrics);
  }
  return bytes;
}

}  // namespace otlp_request
}  // namespace

OtlpRequest OtlpEncoder::encode(const SampleBatch& batch) {
  pending_.clear();
  OtlpRequest request;
  request.body = otlp_request::enclose(host_name_, [&](protozero::pbf_writer& scope) {
    for (const auto& sample : batch) {
      Streams& before = delivered_[sample->source];
      if (!before.sample) before.sample = std::make_shared<const sources::Sample>();
      const bool is_first = before.sample->source.empty();
      // A sample has the time at which its read began. If the source was declared stale meanwhile, its series were
      // ended at a later time, and a collector would refuse the points as out of order. Prometheus counts milliseconds.
      const bool is_late = sample->monotonic_ns < before.sample->monotonic_ns;
      const Nanos time = is_late ? before.sample->unix_ns + kMillisecond : sample->unix_ns;
      std::vector<otlp_request::Point> points =
          otlp_request::points_after(*before.sample, before.starts, *sample, time);
      for (otlp_request::Point& point : points) {
        if (is_first && otlp_request::counts_from_boot(point.series->family)) point.start = std::min(boot_, time);
      }
      pending_.push_back({sample, std::vector<Nanos>(sample->values.size())});
      for (size_t index = 0; Nanos & start : pending_.back().starts) start = points[index++].start;
      request.points += points.size();
      otlp_request::add_metrics(std::move(points), time, scope);
    }
  });
  return request;
}

void OtlpEncoder::mark_delivered() {
  for (Streams& streams : std::exchange(pending_, {})) {
    const std::string_view source = streams.sample->source;
    delivered_[source] = std::move(streams);
  }
}

}  // namespace rackgauge::agent
