#include "cpu/metrics/metric.h"

#include <algorithm>
#include <cmath>

#include "base/safe_text.h"

namespace rackgauge::cpu {
namespace {

using Code = Obstacle::Code;

Figure evaluate_formula(const Formula& formula, const std::function<const Figure*(const Event&)>& count_of) {
  Figure result;
  std::vector<double> values;
  for (const Event& input : formula.inputs()) {
    const Figure* count = count_of(input);
    if (count == nullptr)
      return {.obstacle = Obstacle{Code::kUndefined, input.name + " has no count", "give it one with --set"}};
    if (!count->value) return {.obstacle = count->obstacle};
    values.push_back(*count->value);
    if (count->running_share) result.running_share = std::min(result.running_share.value_or(1), *count->running_share);
    result.is_scaled |= count->is_scaled;
    if (result.note.empty()) result.note = count->note;
  }
  if (const std::optional<std::string>& literal = formula.unknown_literal()) {
    return {.obstacle = Obstacle{Code::kUndefined, "this machine does not report " + *literal, "use a newer kernel"}};
  }
  const double value = formula.evaluate(values);
  if (!std::isfinite(value))
    return {.obstacle =
                Obstacle{Code::kUndefined, "the formula divides by zero, or gives no number", "count more work"}};
  result.value = value;
  return result;
}

Error unknown_metric(const std::string& name, std::span<const MetricEntry* const> known) {
  std::vector<std::string> names;
  for (const MetricEntry* entry : known) {
    names.push_back(entry->name);
    names.insert(names.end(), entry->groups.begin(), entry->groups.end());
  }
  const std::string hint = did_you_mean(name, names);
  return usage_error(
      fmt::format("'{:.200}' is neither a metric nor a group of them", terminal_text(name)),
      hint.empty() ? "'rackgauge metrics' lists the known metrics, and --tables adds perf's metrics" : hint);
}

}  // namespace

Figure Metric::evaluate(const std::function<const Figure*(const Event&)>& count_of) const {
  Figure figure =
      formula ? evaluate_formula(*formula, count_of)
              : Figure{.obstacle = Obstacle{Code::kUnsupported, "this CPU cannot measure the metric: " + entry->lacking,
                                            "'rackgauge metrics' lists the metrics that this CPU can measure"}};
  figure.name = entry->name;
  figure.unit = entry->unit;
  if (!figure.value) return figure;
  *figure.value *= entry->scale;
  if (!entry->caveat.empty()) figure.note += (figure.note.empty() ? "" : "; ") + entry->caveat;
  const std::optional<double> verdict = threshold ? evaluate_formula(*threshold, count_of).value : std::nullopt;
  if (verdict) figure.attention = *verdict != 0;
  return figure;
}

std::vector<const MetricEntry*> Metrics::entries(const Filter& wanted) const {
  std::vector<const MetricEntry*> found;
  const auto is_wanted = [&](const auto& item) { return !wanted || wanted(&item.second); };
  for (const auto& item : catalog_.builtin().metrics) {
    const auto [first, last] = catalog_.loaded().metrics.equal_range(item.first);
    if (is_wanted(item) && std::none_of(first, last, is_wanted)) found.push_back(&item.second);
  }
  for (const auto& item : catalog_.loaded().metrics) {
    if (is_wanted(item)) found.push_back(&item.second);
  }
  return found;
}

std::optional<Metric> Metrics::bind(const MetricEntry& entry, std::vector<Problem>& problems) const {
  Metric metric{&entry};
  try {
    if (entry.lacking.empty()) metric.formula.emplace(entry.formula, entry, catalog_, literals_);
    if (!entry.threshold.empty()) metric.threshold.emplace(entry.threshold, entry, catalog_, literals_);
  } catch (const Error& error) {
    problems.push_back(
        entry.problem(fmt::format("{}{}", metric.formula ? "in its MetricThreshold, " : "", error.what())));
    if (!metric.formula) return std::nullopt;
  }
  return metric;
}

std::vector<Metric> Metrics::select(std::span<const std::string> names, std::vector<Problem>& problems) const {
  std::vector<Metric> metrics;
  std::set<const MetricEntry*> taken;
  for (const std::string& typed : names) {
    const std::string name = to_lower(typed);
    const auto is_named = [&](const MetricEntry* entry) { return to_lower(entry->name) == name; };
    const auto is_member = [&](const MetricEntry* entry) {
      return std::ranges::count(entry->groups, name, to_lower) > 0;
    };
    std::vector<const MetricEntry*> chosen = entries(is_named);
    const bool is_group = chosen.empty();
    if (is_group) chosen = entries(is_member);
    if (chosen.empty()) throw unknown_metric(typed, entries());
    for (const MetricEntry* entry : chosen) {
      if (!taken.insert(entry).second) continue;
      std::optional<Metric> metric = bind(*entry, problems);
      if (!metric && !is_group) throw problems.back().to_error();
      if (metric) metrics.push_back(*std::move(metric));
    }
  }
  return metrics;
}

std::vector<Metric> Metrics::all(std::vector<Problem>& problems) const {
  std::vector<Metric> metrics;
  for (const MetricEntry* entry : entries()) {
    if (!entry->lacking.empty()) continue;
    if (std::optional<Metric> metric = bind(*entry, problems)) metrics.push_back(*std::move(metric));
  }
  return metrics;
}

void check_metric_names(std::span<const std::string> names, const SystemFiles& files) {
  if (names.empty()) return;
  const Catalog catalog({files});
  Literals literals(catalog);
  std::vector<Problem> problems;
  Metrics(catalog, literals).select(names, problems);
}

}  // namespace rackgauge::cpu
