#include "report/compare/change.h"

#include <algorithm>
#include <cmath>

namespace rackgauge::compare {
namespace {

struct Spread {
  double count = 0;
  double mean = 0;
  double variance = 0;
};

bool has_logarithms(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return value > 0; });
}

Spread spread_of(std::span<const double> values, bool logarithmic) {
  Spread spread;
  double squares = 0;
  for (const double value : values) {
    const double scaled = logarithmic ? std::log(value) : value;
    const double step = scaled - spread.mean;
    spread.mean += step / ++spread.count;
    squares += step * (scaled - spread.mean);
  }
  if (spread.count > 1) spread.variance = squares / (spread.count - 1);
  return spread;
}

// Half the width of the interval for the difference of the means.
double margin_of(const Spread& one, const Spread& other, double risk) {
  // A lone measurement is taken to scatter as the other side's do.
  if (one.count == 1 || other.count == 1) {
    const Spread& many = one.count == 1 ? other : one;
    return critical_t(many.count - 1, risk) * std::sqrt(many.variance * (1 + 1 / many.count));
  }
  const double variance = one.variance / one.count + other.variance / other.count;
  if (variance == 0 || !std::isfinite(variance)) return variance;
  const double part = one.variance / one.count / variance;
  const double freedom = 1 / (part * part / (one.count - 1) + (1 - part) * (1 - part) / (other.count - 1));
  // With few repeats on just one side, the estimate above is too bold far out in the tail.
  return critical_t(std::min(freedom, 2 * (std::min(one.count, other.count) - 1)), risk) * std::sqrt(variance);
}

// The regularised incomplete beta function at (half, 1/2), but for its constant factor (DLMF 8.17.8).
double beta_series(double x, double half) {
  double sum = 0;
  double term = 1;
  for (int index = 0; term > sum * 1e-12; ++index) {
    sum += term;
    term *= x * (half + 0.5 + index) / (half + 1 + index);
  }
  return std::pow(x, half) * std::sqrt(1 - x) * sum;
}

}  // namespace

double critical_t(double freedom, double risk) {
  // More would lower the answer by under 1%, and slow the series.
  constexpr double kMostFreedom = 1000;
  constexpr int kHalvings = 40;
  freedom = std::min(freedom, kMostFreedom);
  const double half = freedom / 2;
  const double wanted = risk * half * std::beta(half, 0.5);
  double low = 1;
  double high = 1e12;
  for (int round = 0; round < kHalvings; ++round) {
    const double middle = std::sqrt(low * high);
    (beta_series(freedom / (freedom + middle * middle), half) > wanted ? low : high) = middle;
  }
  return high;
}

double typical(std::span<const double> values) {
  if (std::ranges::min(values) == std::ranges::max(values)) return values.front();
  return has_logarithms(values) ? std::exp(spread_of(values, true).mean) : spread_of(values, false).mean;
}

Change estimate_change(std::span<const double> before, std::span<const double> after, double risk) {
  const bool logarithmic = has_logarithms(before) && has_logarithms(after);
  const Spread from = spread_of(before, logarithmic);
  const Spread to = spread_of(after, logarithmic);
  const auto share_of = [&](double difference) {
    if (logarithmic) return std::expm1(difference);
    if (from.mean == 0) return difference == 0 ? 0 : std::copysign(HUGE_VAL, difference);
    return difference / std::abs(from.mean);
  };
  const double difference = to.mean - from.mean;
  Change change{logarithmic ? typical(before) : from.mean, logarithmic ? typical(after) : to.mean,
                share_of(difference)};
  if (before.size() > 1 || after.size() > 1) {
    const double margin = margin_of(from, to, risk);
    change.interval = {share_of(difference - margin), share_of(difference + margin)};
  }
  return change;
}

}  // namespace rackgauge::compare
