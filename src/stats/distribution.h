#pragma once

#include <array>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "base/arch.h"
#include "stats/packed_counts.h"

namespace rackgauge {

// What is kept exactly beside the buckets.
struct Moments {
  Uint128 sum = 0;
  uint64_t count = 0;
  uint64_t min = std::numeric_limits<uint64_t>::max();
  uint64_t max = 0;

  void add(uint64_t value, uint64_t times) {
    sum += Uint128{value} * times;
    count += times;
    min = std::min(min, value);
    max = std::max(max, value);
  }

  void add(const Moments& other) {
    sum += other.sum;
    count += other.count;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
  }
};

// A finished histogram in compact form: to be read, merged and stored.
class Distribution {
 public:
  Distribution() = default;
  Distribution(const Moments& moments, PackedCounts counts) : moments_(moments), counts_(std::move(counts)) {}

  // Becomes the distribution of both sets of samples pooled.
  void merge(const Distribution& other);

  uint64_t count() const { return moments_.count; }
  bool empty() const { return count() == 0; }
  const Moments& moments() const { return moments_; }
  const PackedCounts& packed_counts() const { return counts_; }

  // The rest need at least one sample. These three are exact.
  uint64_t min() const { return moments_.min; }
  uint64_t max() const { return moments_.max; }
  double mean() const { return static_cast<double>(moments_.sum) / static_cast<double>(moments_.count); }

  // The top of the bucket that holds the nearest-rank sample, or max() if that is lower: never below
  // the sample, and at most 0.1% above it.
  uint64_t percentile(double percent) const;
  // Of a sample, from the middles of the buckets.
  double standard_deviation() const;

 private:
  Moments moments_;
  PackedCounts counts_;
};

// The figures that every view gives for a distribution, in their order.
inline constexpr auto kStatisticNames =
    std::to_array<std::string_view>({"min", "mean", "p50", "p90", "p99", "p99.9", "p99.99", "p99.999", "max"});

// One figure of a distribution, by name: min, mean, median, max or any percentile such as p99.5.
class Statistic {
 public:
  static std::optional<Statistic> parse(std::string_view name);

  const std::string& name() const { return name_; }

  // The distribution must not be empty.
  double of(const Distribution& distribution) const;

 private:
  Statistic(std::string name, std::optional<double> percent) : name_(std::move(name)), percent_(percent) {}

  std::string name_;
  std::optional<double> percent_;  // 0 is the minimum, none the mean.
};

// The values of kStatisticNames; none for an empty distribution.
using Summary = std::array<double, kStatisticNames.size()>;
std::optional<Summary> summarise(const Distribution& distribution);

}  // namespace rackgauge
