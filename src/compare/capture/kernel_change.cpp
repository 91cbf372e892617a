// Judges one kernel. Its dispatches are the samples by which noise is told from change.
#include <cmath>
#include <numeric>

#include "compare/capture/kernels.h"

namespace rackgauge::compare {
namespace {

constexpr size_t kDispatchesThatShowNoise = 3;
// A slowdown needs no measure of noise if every new dispatch is this much longer than every old one, by both figures.
constexpr double kPlainSlowdown = 0.9;
constexpr double kPlainSlowdownNs = 500;

struct Sample {
  Sample(std::span<const double> durations, bool logarithmic) : count(static_cast<double>(durations.size())) {
    const auto scaled = [&](double value) { return logarithmic ? std::log(value) : value; };
    for (const double value : durations) mean += scaled(value) / count;
    if (count < 2) return;
    for (const double value : durations) mean_variance += std::pow(scaled(value) - mean, 2) / (count - 1) / count;
  }

  double count;
  double mean = 0;
  double mean_variance = 0;
};

// How far the difference of the two means may be off, by Welch's one-sided test.
double welch_margin(const Sample& one, const Sample& other, double risk) {
  const double variance = one.mean_variance + other.mean_variance;
  if (variance <= 0) return 0;
  const auto part = [&](const Sample& sample) {
    return std::pow(sample.mean_variance / variance, 2) / (sample.count - 1);
  };
  return critical_t(1 / (part(one) + part(other)), 2 * risk) * std::sqrt(variance);
}

// The same for dispatches that are paired in their order. One kernel may be given short and long jobs, and this does
// not take their spread for noise.
double paired_margin(const KernelPair& pair, bool logarithmic, double risk) {
  std::vector<double> changes(pair.before.durations.size());
  std::ranges::transform(
      pair.after.durations, pair.before.durations, changes.begin(),
      [&](double after, double before) { return logarithmic ? std::log(after / before) : after - before; });
  const Sample sample(changes, false);
  return critical_t(sample.count - 1, 2 * risk) * std::sqrt(sample.mean_variance);
}

bool is_plainly_slower(const KernelPair& pair) {
  const double slowest = std::ranges::max(pair.before.durations);
  return std::ranges::min(pair.after.durations) > slowest + std::max(kPlainSlowdown * slowest, kPlainSlowdownNs);
}

bool has_few_dispatches(const KernelPair& pair) {
  return std::min(pair.before.durations.size(), pair.after.durations.size()) < kDispatchesThatShowNoise;
}

// `value` gives a side's figure from its kernel and its number of captures.
KernelRow make_row(const KernelPair& pair, const KernelRules& rules, size_t figure, const auto& value) {
  const bool is_a_time = figure != 0;
  FigureChange row{.subject = pair.subject,
                   .figure = std::string(kKernelFigures[figure]),
                   .unit = is_a_time ? "ns" : "",
                   .better = is_a_time ? Better::kLower : Better::kUnknown,
                   .old_repeats = pair.before.durations.size(),
                   .new_repeats = pair.after.durations.size()};
  if (!is_a_time || row.old_repeats != 0) row.before = value(pair.before, rules.old_captures);
  if (!is_a_time || row.new_repeats != 0) row.after = value(pair.after, rules.new_captures);
  if (row.before > 0 && row.after) row.change = *row.after / *row.before - 1;
  return {std::move(row)};
}

// `code` may be empty, if another finding speaks for the row.
void object(KernelRow& row, std::string_view code, std::string_view reason) {
  row.code = code;
  row.change.reason = reason;
  row.change.stands_against_pass = true;
}

void bound_change(FigureChange& row, const KernelPair& pair, double risk, bool is_total) {
  const Sample before(pair.before.durations, !is_total);
  const Sample after(pair.after.durations, !is_total);
  const double margin = before.count == after.count
                            ? std::min(welch_margin(before, after, risk / 2), paired_margin(pair, !is_total, risk / 2))
                            : welch_margin(before, after, risk);
  const double ratio = 1 + row.change.value_or(0);
  const double low = is_total ? ratio * std::max(1 - margin / after.mean, 0.0) : ratio * std::exp(-margin);
  const double high = is_total ? ratio * (1 + margin / after.mean) : ratio * std::exp(margin);
  row.change_low = low - 1;
  if (std::isfinite(high)) row.change_high = high - 1;
}

void judge_time(KernelRow& row, const KernelPair& pair, const KernelRules& rules, bool is_total) {
  FigureChange& change = row.change;
  const double share = change.change.value_or(0);
  const bool is_few = has_few_dispatches(pair);
  if (!is_few) bound_change(change, pair, rules.risk, is_total);
  if (std::abs(share) <= rules.tolerance) {
    change.verdict = Verdict::kSame;
  } else if (share < 0) {
    change.verdict = change.change_high.value_or(0) < 0 ? Verdict::kBetter : Verdict::kUnsure;
  } else if (change.change_low > 0 || is_plainly_slower(pair)) {
    change.verdict = Verdict::kRegression;
    object(row, "regression", "");
  } else {
    change.verdict = Verdict::kUnsure;
    is_few ? object(row, "few-dispatches", "too few dispatches") : object(row, "noisy", "too large to pass");
  }
  if (is_few && !change.stands_against_pass) row.code = "noise-unknown";
}

}  // namespace

std::array<KernelRow, kKernelFigures.size()> judge_kernel(const KernelPair& pair, const KernelRules& rules,
                                                          std::string_view doubt) {
  std::array rows = {
      make_row(pair, rules, 0,
               [](const Kernel& kernel, double captures) { return static_cast<double>(kernel.dispatches) / captures; }),
      make_row(pair, rules, 1, [](const Kernel& kernel, double) { return typical(kernel.durations); }),
      make_row(pair, rules, 2, [](const Kernel& kernel, double captures) {
        return std::reduce(kernel.durations.begin(), kernel.durations.end()) / captures;
      })};
  auto& [count, duration, total] = rows;
  const auto object_to_all = [&](std::string_view code, std::string_view reason) {
    for (KernelRow& row : rows) object(row, code, reason);
    return rows;
  };
  if (pair.after.dispatches == 0) return object_to_all("", "not in the new capture");
  if (pair.before.dispatches == 0) return object_to_all("", "not in the old capture");
  if (pair.before.is_nameless || pair.after.is_nameless)
    return object_to_all("nameless-dispatches", "the kernel has no name");

  const bool has_same_count = std::abs(count.change.change.value_or(0)) <= rules.tolerance;
  if (has_same_count) count.change.verdict = Verdict::kSame;
  if (!has_same_count) object(count, "different-counts", "the work differs");

  const auto is_whole = [](const Kernel& kernel) { return kernel.durations.size() == kernel.dispatches; };
  const bool are_whole = is_whole(pair.before) && is_whole(pair.after);
  constexpr std::string_view kUntimed = "a dispatch has no complete duration";
  if (!doubt.empty()) {
    object(duration, "", doubt);
    object(total, "", doubt);
    return rows;
  }
  if (duration.change.change) judge_time(duration, pair, rules, false);
  if (!are_whole) {
    // The dispatches that were timed can show a regression, but cannot rule one out.
    if (duration.change.verdict != Verdict::kRegression) {
      duration.change.verdict = Verdict::kNotJudged;
      object(duration, "untimed-dispatches", kUntimed);
    }
    object(total, "untimed-dispatches", kUntimed);
  } else if (!has_same_count) {
    object(total, "different-counts", "the work differs");
  } else {
    judge_time(total, pair, rules, true);
  }
  return rows;
}

}  // namespace rackgauge::compare
