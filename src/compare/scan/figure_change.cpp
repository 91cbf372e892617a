#include "compare/scan/figure_change.h"

#include "stats/median.h"

namespace rackgauge::compare {
namespace {

using mesh::PathFigure;

// Added to a figure, so that zero has a logarithm. For loss it is the least that a scan takes note of, and for the rest
// it is next to nothing.
constexpr double kFigureOffset = 0.001;

double worse_sign(PathFigure figure) { return figure == PathFigure::kBandwidth ? -1 : 1; }

Margin margin_in(PathFigure figure, const mesh::Tolerance& tolerance) {
  // A test that was turned off is taken to be as lenient as for ranks that share CPUs.
  const auto margin = [](double ratio, double if_off, auto floor) {
    return Margin{std::abs(std::log(ratio > 0 ? ratio : if_off)), std::fmax(static_cast<double>(floor), 0)};
  };
  if (figure == PathFigure::kBandwidth) return margin(tolerance.bandwidth_ratio, 0.4, tolerance.bandwidth_floor);
  if (figure == PathFigure::kP50) return margin(tolerance.latency_ratio, 4, tolerance.latency_floor);
  if (figure == PathFigure::kP99) return margin(tolerance.tail_ratio, 10, tolerance.tail_floor);
  return margin(10, 10, 0);
}

std::optional<double> share_of_change(double before, double after) {
  if (before == after) return 0;
  return before > 0 && std::isfinite(after) ? std::optional(after / before - 1) : std::nullopt;
}

}  // namespace

double log_harm(PathFigure figure, double from, double to) {
  return worse_sign(figure) * std::log((to + kFigureOffset) / (from + kFigureOffset));
}

double harmed(PathFigure figure, double value, double harm) {
  return std::max((value + kFigureOffset) * std::exp(worse_sign(figure) * harm) - kFigureOffset, 0.0);
}

double quantile_from_best(PathFigure figure, std::vector<double> values, double share) {
  const auto place = values.begin() + std::min(static_cast<ptrdiff_t>(share * static_cast<double>(values.size())),
                                               std::ssize(values) - 1);
  std::ranges::nth_element(values, place, [&](double one, double other) { return is_worse(figure, other, one); });
  return *place;
}

double better_median(PathFigure figure, std::vector<double> values) {
  for (double& value : values) value *= worse_sign(figure);
  return std::abs(lower_median(std::move(values)));
}

Margin Margin::of_one_path(PathFigure figure, const ScanComparison& comparison) {
  const Margin one = margin_in(figure, comparison.before.result.plan.tolerance.value_or(mesh::kPlainTolerance));
  const Margin other = margin_in(figure, comparison.after.result.plan.tolerance.value_or(mesh::kPlainTolerance));
  return {std::max(one.harm, other.harm), std::max(one.floor, other.floor)};
}

bool Margin::is_widened(PathFigure figure, const ScanComparison& comparison) {
  // A starved end provokes retransmissions.
  if (figure == PathFigure::kLoss) figure = PathFigure::kBandwidth;
  const Margin used = of_one_path(figure, comparison);
  const Margin plain = margin_in(figure, mesh::kPlainTolerance);
  return used.harm > plain.harm || used.floor > plain.floor;
}

TestedFigure run_test(const FigureTest& test, double tolerance) {
  const PathFigure figure = test.figure;
  const bool is_bandwidth = figure == PathFigure::kBandwidth;
  // So that exactly 5% is not beyond 5%, also of figures that were rounded to floats.
  tolerance += 1e-6;
  const double allowed = !is_bandwidth ? std::log1p(tolerance) : tolerance < 1 ? -std::log1p(-tolerance) : HUGE_VAL;
  const double needed = std::max(allowed + test.noise, test.margin.harm);
  const double expected = harmed(figure, test.before, test.fleet_harm);
  const double harm = log_harm(figure, expected, test.after);
  const bool is_past_floor = std::abs(test.after - expected) > test.margin.floor;

  TestedFigure tested{{.figure = std::string(name_of(mesh::kPathFigures, figure)),
                       .unit = is_bandwidth                  ? "B/s"
                               : figure == PathFigure::kLoss ? ""
                                                             : "ns",
                       .better = is_bandwidth ? Better::kHigher : Better::kLower,
                       .before = test.before,
                       .after = test.after,
                       .old_repeats = 1,
                       .new_repeats = 1,
                       .change = share_of_change(test.before, test.after),
                       .verdict = Verdict::kUnsure}};
  FigureChange& row = tested.change;
  if (row.change) {
    const double one = harmed(figure, test.after, -test.noise);
    const double other = harmed(figure, test.after, test.noise);
    row.change_low = share_of_change(test.before, std::min(one, other));
    row.change_high = share_of_change(test.before, std::max(one, other));
  }
  if (is_past_floor && harm - test.excused > needed) {
    row.verdict = Verdict::kRegression;
    tested.concern = Concern::kWorse;
  } else if (is_past_floor && harm > std::max(allowed, std::min(needed, test.large))) {
    tested.concern = harm > needed ? Concern::kBusyHost : Concern::kNoisy;
    row.reason = "too large to pass";
  } else if (std::abs(harm) <= allowed) {
    row.verdict = Verdict::kSame;
  } else if (is_past_floor && -harm > needed) {
    row.verdict = Verdict::kBetter;
  }
  row.stands_against_pass = tested.concern != Concern::kNone;
  return tested;
}

}  // namespace rackgauge::compare
