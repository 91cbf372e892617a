#include "compare/change.h"

#include <boost/math/distributions/students_t.hpp>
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

// 1 where more is worse, and -1 where less is.
double sign_of(Better better) { return better == Better::kHigher ? -1 : 1; }

double worst_of(Better better, const std::vector<double>& values) {
  return better == Better::kHigher ? std::ranges::min(values) : std::ranges::max(values);
}

double best_of(Better better, const std::vector<double>& values) {
  return better == Better::kHigher ? std::ranges::max(values) : std::ranges::min(values);
}

// Each repeat's value, made better by that part of it.
std::vector<double> without(const Figure& figure, double Repeat::*part) {
  std::vector<double> values;
  values.reserve(figure.repeats.size());
  for (const Repeat& repeat : figure.repeats) values.push_back(repeat.value - sign_of(figure.better) * (repeat.*part));
  return values;
}

bool has_scatter(const Figure& figure) {
  return std::ranges::all_of(figure.repeats, [](const Repeat& repeat) { return repeat.scatter.has_value(); });
}

bool knows_its_noise(const Figure& figure) {
  return figure.repeats.size() > 1 || has_scatter(figure) || figure.is_rare_event;
}

// Student's one-sided prediction limit for the typical value of `count` more repeats.
double prediction_limit(const Figure& figure, size_t count, double risk) {
  const std::vector<double> values = figure.values();
  const bool logarithmic = has_logarithms(values);
  const Spread spread = spread_of(values, logarithmic);
  const double error = std::sqrt(spread.variance * (1 / spread.count + 1 / static_cast<double>(count)));
  const double margin = sign_of(figure.better) * critical_t(spread.count - 1, 2 * risk) * error;
  return logarithmic ? typical(values) * std::exp(margin) : spread.mean + margin;
}

// The worst typical value that `count` more repeats would have if nothing had changed. It depends on the baseline
// alone: if the other side's scatter widened it, a link would pass the more surely the more erratic it became.
double noise_limit(const Figure& baseline, size_t count, double risk) {
  const double sign = sign_of(baseline.better);
  const double usual = typical(baseline.values());
  std::vector<double> limits;
  if (baseline.repeats.size() > 1) limits.push_back(prediction_limit(baseline, count, risk));
  if (has_scatter(baseline)) {
    std::vector<double> each;
    each.reserve(baseline.repeats.size());
    for (const Repeat& repeat : baseline.repeats) each.push_back(repeat.value + sign * *repeat.scatter);
    limits.push_back(worst_of(baseline.better, each));
  }
  const double limit = limits.empty() ? usual : best_of(baseline.better, limits);
  const double floor = baseline.is_rare_event ? poisson_limit(usual, std::min(count, baseline.repeats.size()))
                                              : usual * (1 + sign * baseline.drift);
  return worst_of(baseline.better, {limit, floor});
}

// The two values between which a change is at its mildest.
struct Bound {
  double from;
  double to;
};

Bound mildest_change(const Figure& before, const Figure& after, double risk) {
  // Fewer repeats fall apart by chance too often.
  constexpr size_t kRepeatsThatPart = 3;
  const Better better = before.better;
  const double limit = noise_limit(before, after.repeats.size(), risk);
  const double calm = typical(without(after, &Repeat::allowance));
  const bool are_repeated = std::min(before.repeats.size(), after.repeats.size()) >= kRepeatsThatPart;
  if (!are_repeated || worsening(better, worst_of(better, before.values()), best_of(better, after.values())) <= 0)
    return {limit, calm};
  // Every new repeat is worse than every old one, so what both sides were allowed is no reason for the difference.
  const double shared = std::min(as_one_repeat(before).allowance, as_one_repeat(after).allowance);
  return {limit, calm + sign_of(better) * shared};
}

}  // namespace

double poisson_limit(double count, size_t repeats) {
  // Solves (limit - count)^2 = 3^2 (limit + count) / repeats.
  const double part = 9 / static_cast<double>(repeats);
  return count + part / 2 + std::sqrt(2 * part * std::max(count, 0.0) + part * part / 4);
}

double critical_t(double freedom, double risk) {
  // In double, since Boost's promotion to long double is emulated on arm64.
  using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return quantile(complement(boost::math::students_t_distribution<double, Policy>(freedom), risk / 2));
}

double typical(std::span<const double> values) {
  if (std::ranges::min(values) == std::ranges::max(values)) return values.front();
  return has_logarithms(values) ? std::exp(spread_of(values, true).mean) : spread_of(values, false).mean;
}

Repeat as_one_repeat(const Figure& figure) {
  if (figure.repeats.size() == 1) return figure.repeats.front();
  const double value = typical(figure.values());
  const auto typical_part = [&](double Repeat::*part) { return std::abs(value - typical(without(figure, part))); };
  Repeat one{value, typical_part(&Repeat::allowance), typical_part(&Repeat::excused)};
  for (const Repeat& repeat : figure.repeats) one.scatter = std::max(one.scatter, repeat.scatter);
  return one;
}

double worsening(Better better, double from, double to) {
  const double difference = sign_of(better) * (to - from);
  if (from == 0) return difference == 0 ? 0 : std::copysign(HUGE_VAL, difference);
  return std::isinf(from) ? std::copysign(1, difference) : difference / std::abs(from);
}

Change estimate_change(const Figure& before, const Figure& after, double risk) {
  const std::vector<double> old_values = before.values();
  const std::vector<double> new_values = after.values();
  const Better better = before.better;
  Change change{typical(old_values), typical(new_values)};
  change.share = worsening(Better::kLower, change.before, change.after);

  // Only stalls beyond those of the old side can explain a change.
  const auto net_of = [&](double Repeat::*part) {
    const double more = as_one_repeat(after).*part - as_one_repeat(before).*part;
    return worsening(better, change.before, change.after - sign_of(better) * std::max(more, 0.0));
  };
  change.unexplained = net_of(&Repeat::excused);
  change.beyond_allowance = net_of(&Repeat::allowance);

  const Bound mildest = mildest_change(before, after, risk);
  const Bound harshest = mildest_change(after, before, risk);
  change.proven = worsening(better, mildest.from, mildest.to);
  change.proven_gain = -worsening(better, harshest.to, harshest.from);
  if (knows_its_noise(before) || knows_its_noise(after)) {
    const double one = worsening(Better::kLower, mildest.from, mildest.to);
    const double other = worsening(Better::kLower, harshest.to, harshest.from);
    change.interval = {std::min(one, other), std::max(one, other)};
  }

  // Rare events come in bursts, so one repeat with many of them says nothing.
  if (new_values.size() > 1 && !before.is_rare_event) {
    // All the repeats together get a third as much risk again.
    const double lone_limit = noise_limit(before, 1, risk / 3 / static_cast<double>(new_values.size()));
    const double limit = worst_of(better, {lone_limit, worst_of(better, old_values)});
    change.worst_repeat = worsening(better, limit, worst_of(better, without(after, &Repeat::allowance)));
    change.worst_unexplained =
        worsening(better, worst_of(better, old_values), worst_of(better, without(after, &Repeat::excused)));
    change.new_range = worsening(better, best_of(better, new_values), worst_of(better, new_values));
  }
  return change;
}

}  // namespace rackgauge::compare
