#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "stats/distribution.h"

namespace rackgauge {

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
