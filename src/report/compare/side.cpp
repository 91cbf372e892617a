#include "report/compare/side.h"

#include <fmt/format.h>

#include "base/safe_text.h"
#include "base/units.h"
#include "report/compare/change.h"

namespace rackgauge::compare {

std::string Subject::label() const {
  if (kind != kStep && kind != kKnee && kind != kSlo) return std::string(name_of(kSubjectKinds, kind));
  const std::string shape = fmt::format("{}, {}, ", format_size(size), counted(threads, "thread"));
  if (kind == kKnee) return shape + "knee";
  if (kind == kSlo) return shape + "within " + terminal_text(limit);
  return shape + (rate ? format_rate(*rate) + "/s" : "unpaced");
}

void Group::add(const Figure& figure) {
  const auto [place, is_new] = places_.try_emplace(figure.name, figures_.size());
  if (is_new) return figures_.push_back(figure);
  std::vector<double>& values = figures_[place->second].values;
  values.insert(values.end(), figure.values.begin(), figure.values.end());
}

const Figure* Group::find(const std::string& name) const {
  const auto place = places_.find(name);
  return place == places_.end() ? nullptr : &figures_[place->second];
}

Side pool(const std::string& name, const std::vector<Side>& runs) {
  const Side& first = runs.front();
  if (runs.size() == 1) return first;
  Side pooled{.name = name, .kind = first.kind, .plan = first.plan, .machine = first.machine, .is_repeated = true};
  for (const Side& run : runs) {
    if (run.kind != first.kind) {
      throw Error(
          fmt::format("'{}' is of another kind than '{}': {}, not {}", run.name, first.name, run.kind, first.kind),
          "keep only repeats of one run in a folder");
    }
    if (run.plan != first.plan || run.machine != first.machine)
      pooled.warnings.insert(fmt::format("the results in '{}' differ in their plans or machines", name));
    pooled.chose_its_rates |= run.chose_its_rates;
    pooled.is_complete &= run.is_complete;
    pooled.command_failed |= run.command_failed;
    pooled.warnings.insert(run.warnings.begin(), run.warnings.end());
    for (const auto& [subject, group] : run.groups) {
      const auto [place, is_new] = pooled.groups.try_emplace(subject);
      Group& all = place->second;
      all.is_saturated = group.is_saturated && (is_new || all.is_saturated);
      for (Figure figure : group.figures()) {
        if (!figure.values.empty()) figure.values = {typical(figure.values)};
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
