#include "view/html/bench/run.h"

#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "stats/statistic.h"

namespace rackgauge::html {
namespace {

SavedStep step_of(const Field& saved, size_t number) {
  return {saved,
          number,
          saved["size_bytes"].number().value_or(0),
          saved["target_ops_per_s"].number(),
          saved["ops_per_s"].number(),
          saved["bytes_per_s"].number()};
}

// The best of several repeats would flatter the link.
void mark_typical(std::vector<SavedStep>& steps) {
  std::map<std::pair<double, std::optional<double>>, std::vector<SavedStep*>> repeats;
  for (SavedStep& step : steps) repeats[{step.size, step.target}].push_back(&step);
  for (auto& [load, group] : repeats) {
    std::ranges::stable_sort(
        group, {}, [](const SavedStep* step) { return step->target ? step->response("p99") : step->bandwidth; });
    for (SavedStep* step : group) step->is_typical = step == group[(group.size() - 1) / 2];
  }
}

std::optional<Landmark> landmark_of(const Field& point, double size, const std::vector<SavedStep>& steps) {
  const std::optional<double> rate = point["ops_per_s"].number();
  if (!rate) return std::nullopt;
  Landmark landmark{*rate, size, point["step"].index(steps.size())};
  if (landmark.step || steps.empty()) return landmark;
  const auto distance = [&](const SavedStep& step) {
    return std::pair(step.size != size, std::abs(step.target.value_or(step.rate.value_or(0)) - *rate));
  };
  landmark.step = std::ranges::min_element(steps, {}, distance) - steps.begin();
  return landmark;
}

SavedCurve curve_of(const Field& saved, const std::vector<SavedStep>& steps) {
  const double size = saved["size_bytes"].number().value_or(steps.empty() ? 0 : steps.front().size);
  const std::optional<Landmark> slo = landmark_of(saved["slo"], size, steps);
  return {size, landmark_of(saved["knee"], size, steps), slo, saved["slo"] && !slo};
}

// None for a limit on anything else, such as "bw>1GiB/s".
std::optional<LatencyLimit> limit_of(std::string_view flag, const std::string& text) {
  const size_t sign = text.find_first_of("<=");
  const size_t time = text.find_first_not_of("<=", sign);
  const std::optional<Statistic> statistic = Statistic::parse(std::string_view(text).substr(0, sign));
  if (!statistic || time == std::string::npos) return std::nullopt;
  try {
    return LatencyLimit{fmt::format("{} {}", flag, text), statistic->name(),
                        static_cast<double>(parse_time(text.substr(time)))};
  } catch (const Error&) {
    return std::nullopt;
  }
}

size_t focus_of(const SavedRun& run) {
  for (const Field& miss : run.document["missed"].items()) {
    if (const std::optional<size_t> step = miss["step"].index(run.steps.size())) return *step;
  }
  for (const SavedCurve& curve : run.curves) {
    if (curve.missed_slo) return run.steps.size() - 1;
    if (const std::optional<Landmark> found = curve.slo ? curve.slo : curve.knee) return found->step.value_or(0);
  }
  const auto merit = [](const SavedStep& step) {
    return std::tuple(step.is_typical, !step.has_flag("saturated"), step.bandwidth);
  };
  return std::ranges::max_element(run.steps, {}, merit) - run.steps.begin();
}

}  // namespace

bool SavedStep::has_flag(std::string_view name) const {
  return std::ranges::any_of(saved["flags"].items(), [&](const Field& flag) { return flag.text() == name; });
}

std::string SavedStep::label() const {
  return fmt::format("step {}: {}{}{}", number, size_text(size),
                     target ? fmt::format(" at {} ops/s", format_rate(*target)) : ", unpaced",
                     unfinished ? ", unfinished" : "");
}

SavedRun::SavedRun(const Result& result) : name(result.name), document(result.document) {
  for (const Field& step : document["steps"].items()) steps.push_back(step_of(step, steps.size() + 1));
  mark_typical(steps);
  if (const Field saved = document["unfinished_step"]) {
    SavedStep& step = steps.emplace_back(step_of(saved, steps.size() + 1));
    step.unfinished = true;
    step.is_typical = steps.size() == 1;
  }
  std::set<double> distinct;
  for (const SavedStep& step : steps) distinct.insert(step.size);
  sizes.assign(distinct.begin(), distinct.end());

  for (const Field& curve : document["curves"].items()) curves.push_back(curve_of(curve, steps));
  if (curves.empty()) curves.push_back(curve_of(document, steps));

  slo = (document["slo"]["limit"] ? document["slo"]["limit"] : document["plan"]["slo"]).text();
  if (const std::optional<LatencyLimit> limit = limit_of("--slo", slo)) limits.push_back(*limit);
  for (const Field& required : document["plan"]["require"].items()) {
    if (const std::optional<LatencyLimit> limit = limit_of("--require", required.text())) limits.push_back(*limit);
  }
  if (!steps.empty()) focus_index = focus_of(*this);
}

std::vector<Rule> SavedRun::limit_rules() const {
  std::vector<Rule> rules;
  rules.reserve(limits.size());
  for (const LatencyLimit& limit : limits) rules.push_back({.label = limit.label, .y = limit.ns});
  return rules;
}

}  // namespace rackgauge::html
