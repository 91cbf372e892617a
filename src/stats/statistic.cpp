#include "stats/statistic.h"

#include <charconv>

#include "base/text.h"

namespace rackgauge {

std::optional<Statistic> Statistic::parse(std::string_view name) {
  const std::string lower = to_lower(trim(name));
  if (lower == "min") return Statistic(lower, 0);
  if (lower == "median") return Statistic("p50", 50);
  if (lower == "max") return Statistic(lower, 100);
  if (lower == "mean") return Statistic(lower, std::nullopt);
  if (!lower.starts_with('p')) return std::nullopt;
  double percent = 0;
  const std::string_view digits = std::string_view(lower).substr(1);
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), percent);
  if (error == std::errc() && end == digits.end() && percent > 0 && percent <= 100) return Statistic(lower, percent);
  return std::nullopt;
}

double Statistic::of(const Distribution& distribution) const {
  if (!percent_) return distribution.mean();
  return static_cast<double>(*percent_ == 0 ? distribution.min() : distribution.percentile(*percent_));
}

std::optional<Summary> summarise(const Distribution& distribution) {
  if (distribution.empty()) return std::nullopt;
  Summary summary{};
  for (size_t i = 0; i < summary.size(); ++i) summary[i] = Statistic::parse(kStatisticNames[i])->of(distribution);
  return summary;
}

}  // namespace rackgauge
