#include "compare/side.h"

#include <fmt/format.h>

#include "base/safe_text.h"

namespace rackgauge::compare {

void Group::add(const Figure& figure) {
  const auto [place, is_new] = places_.try_emplace(figure.name, figures_.size());
  if (is_new) return figures_.push_back(figure);
  Figure& known = figures_[place->second];
  known.repeats.insert(known.repeats.end(), figure.repeats.begin(), figure.repeats.end());
  known.drift = std::max(known.drift, figure.drift);
}

const Figure* Group::find(const std::string& name) const {
  const auto place = places_.find(name);
  return place == places_.end() ? nullptr : &figures_[place->second];
}

std::vector<Subject> short_of_repeats(const Side& side) {
  std::vector<Subject> subjects;
  for (const auto& [subject, group] : side.groups) {
    if (subject.type == Subject::kKnee || (side.is_folder && side.chose_its_rates && subject.is_paced_step())) continue;
    size_t most = 0;
    for (const Figure& figure : group.figures()) most = std::max(most, figure.repeats.size());
    if (most > 0 && most < side.planned_repeats) subjects.push_back(subject);
  }
  return subjects;
}

Side pool(const std::string& name, const std::vector<Side>& runs) {
  // Fewer runs say too little of how runs differ.
  constexpr size_t kRunsThatShowDrift = 3;
  const Side& first = runs.front();
  if (runs.size() == 1) {
    Side only = first;
    only.is_folder = true;
    if (!short_of_repeats(first).empty()) only.cut_short = {first.name};
    only.planned_repeats = 1;
    return only;
  }
  Side pooled{.name = name, .kind = first.kind, .planned_repeats = runs.size(), .is_folder = true};
  // A run that measured nothing may not have met its peer.
  const auto measured = std::ranges::find_if(runs, [](const Side& run) { return !run.groups.empty(); });
  pooled.plan = (measured == runs.end() ? first : *measured).plan;
  pooled.machine = (measured == runs.end() ? first : *measured).machine;
  for (const Side& run : runs) {
    if (run.kind != first.kind) {
      throw Error(
          fmt::format("'{}' is of another kind than '{}': {}, not {}", run.name, first.name, run.kind, first.kind),
          "keep only repeats of one run in a directory");
    }
    if (!run.groups.empty() && (run.plan != pooled.plan || run.machine != pooled.machine))
      pooled.warnings.insert(fmt::format("the results in '{}' differ in their plans or machines", name));
    pooled.chose_its_rates |= run.chose_its_rates;
    for (const auto list : {&Side::failed, &Side::interrupted, &Side::command_failed, &Side::met_limits,
                            &Side::missed_limits, &Side::unproven_limits})
      std::ranges::copy(run.*list, std::back_inserter(pooled.*list));
    if (!short_of_repeats(run).empty()) pooled.cut_short.push_back(run.name);
    pooled.hosts_and_adapters.insert(run.hosts_and_adapters.begin(), run.hosts_and_adapters.end());
    pooled.warnings.insert(run.warnings.begin(), run.warnings.end());
    for (const auto& [subject, group] : run.groups) {
      const auto [place, is_new] = pooled.groups.try_emplace(subject);
      Group& all = place->second;
      all.is_saturated = group.is_saturated && (is_new || all.is_saturated);
      for (Figure figure : group.figures()) {
        if (!figure.repeats.empty()) figure.repeats = {as_one_repeat(figure)};
        if (runs.size() >= kRunsThatShowDrift) figure.drift = 0;
        all.add(figure);
      }
    }
  }
  return pooled;
}

std::vector<std::string> differences(const Side::Facts& before, const Side::Facts& after) {
  std::map<std::string, std::pair<std::optional<std::string>, std::optional<std::string>>> both;
  for (const auto& [name, value] : before) both[name].first = value;
  for (const auto& [name, value] : after) both[name].second = value;
  std::vector<std::string> found;
  for (const auto& [name, values] : both) {
    if (values.first == values.second) continue;
    found.push_back(terminal_text(fmt::format("{} was {:.200}, and is {:.200}", name, values.first.value_or("not set"),
                                              values.second.value_or("not set"))));
  }
  return found;
}

}  // namespace rackgauge::compare
