// What a source measured at one moment.
#pragma once

#include <cstring>
#include <forward_list>
#include <initializer_list>
#include <memory>

#include "base/metric_traits.h"
#include "result/agent.h"

namespace rackgauge::sources {

using enum MetricType;

struct MetricFamily {
  std::string_view name;
  MetricType type;
  const char* help = "";  // A literal, unless there is a heading.
  // For series that another program has described: "NAME TYPE HELP", with the words of their # TYPE and # HELP lines.
  // The series of a histogram or a summary share NAME, and only the first one added needs the rest. A layout copies it,
  // and points `help` at its last part.
  const char* heading = nullptr;

  // The name under which its series stand together.
  std::string_view group() const {
    return heading == nullptr ? name : std::string_view(heading, std::strcspn(heading, " "));
  }
};

struct Label {
  std::string_view name;
  std::string_view value;
};

struct TimeSeries {
  std::vector<Label> labels() const;
  std::string_view label(std::string_view name) const;

  MetricFamily family;
  std::string_view key;  // name{label="value"}, as Prometheus writes it.
  std::string_view packed_labels;
};

// Which series a sample has. Samples share one for as long as that stays the same, so each costs only its numbers.
class SeriesLayout {
 public:
  // The packed form of one series. A signature is a row of them.
  static void pack(const MetricFamily& family, std::span<const Label> labels, std::string& signature);

  explicit SeriesLayout(std::string signature);
  SeriesLayout(const SeriesLayout&) = delete;
  SeriesLayout& operator=(const SeriesLayout&) = delete;

  const std::string& signature() const { return signature_; }
  // Sorted by group and name. A series with the same name and labels as an earlier one gets the label `duplicate`, from
  // 1 up.
  std::span<const TimeSeries> series() const { return series_; }
  // Those that have this group.
  std::span<const TimeSeries> find_group(std::string_view group) const;
  // Puts values that are in the signature's order into the order of series().
  std::vector<double> arrange(std::span<const double> values) const;

 private:
  std::string signature_;
  std::string keys_;
  std::forward_list<std::string> duplicates_;  // Their labels and keys.
  std::vector<TimeSeries> series_;
  std::vector<uint32_t> origins_;
};

// What reading a source has cost since it was started.
struct Costs {
  uint64_t samples = 0;
  uint64_t errors = 0;
  Nanos cpu_ns = 0;
  Nanos last_duration_ns = 0;
};

struct Sample {
  std::span<const TimeSeries> series() const { return layout ? layout->series() : std::span<const TimeSeries>(); }
  std::optional<double> find_value(std::string_view key) const;

  std::string_view source;
  SourceState state = SourceState::kStale;
  std::string reason;  // Why it is not ok; or, if it is, the first thing that could not be read.
  Nanos monotonic_ns = 0;
  Nanos unix_ns = 0;
  Costs costs;
  std::shared_ptr<const SeriesLayout> layout;
  std::vector<double> values;
};

}  // namespace rackgauge::sources
