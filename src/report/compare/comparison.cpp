#include "report/compare/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/safe_text.h"

namespace rackgauge::compare {
namespace {

bool is_paced_twin(const Subject& one, const Subject& other) {
  return one.kind == Subject::kStep && other.kind == Subject::kStep && one.size == other.size &&
         one.threads == other.threads && one.rate && other.rate;
}

// The response times that `side` would have had at a rate between two of its own, up to its knee. Curves bend upwards,
// so the straight line errs against finding a regression.
std::optional<Group> interpolate(const Side& side, const Subject& subject) {
  const auto above = side.groups.upper_bound(subject);
  if (above == side.groups.begin() || above == side.groups.end()) return std::nullopt;
  const auto& [low, low_group] = *std::prev(above);
  const auto& [high, high_group] = *above;
  if (!is_paced_twin(low, subject) || !is_paced_twin(high, subject) || low_group.is_saturated ||
      high_group.is_saturated)
    return std::nullopt;
  const auto knee = side.groups.find({Subject::kKnee, subject.size, subject.threads});
  if (knee != side.groups.end() && *high.rate > typical(knee->second.figures().front().values)) return std::nullopt;
  const double part = (*subject.rate - *low.rate) / (*high.rate - *low.rate);
  Group group;
  for (Figure figure : low_group.figures()) {
    const Figure* upper = high_group.find(figure.name);
    if (figure.name == kRateName || upper == nullptr) continue;
    figure.values.resize(std::min(figure.values.size(), upper->values.size()));
    for (size_t pass = 0; pass < figure.values.size(); ++pass)
      figure.values[pass] = std::lerp(figure.values[pass], upper->values[pass], part);
    group.add(figure);
  }
  return group;
}

std::string why_not_judged(const Row& row, bool are_saturated, bool are_repeated) {
  for (const auto& [figure, side] : {std::pair(&row.before, "old"), std::pair(&row.after, "new")}) {
    if (figure->values.empty())
      return fmt::format("not in the {} result{}{}", side, figure->reason.empty() ? "" : ": ", figure->reason);
  }
  if (row.before.unit != row.after.unit) return "the units differ";
  if (row.before.better == Better::kUnknown) return "neither more nor less is known to be better";
  if (are_saturated && row.before.name != kRateName) return "both are saturated, so this is only their backlog";
  if (are_repeated && row.before.values.size() == 1 && row.after.values.size() == 1) return "it was not repeated";
  return {};
}

bool could_be_chance(const Row& row) {
  constexpr double kDeviations = 3;
  const Change& change = *row.change;
  if (change.interval) return change.interval->low <= 0 && change.interval->high >= 0;
  return row.before.is_rare_event &&
         std::abs(change.after - change.before) <= kDeviations * std::sqrt(change.after + change.before);
}

Verdict verdict_of(const Row& row, double tolerance) {
  // So that exactly 5% is not beyond 5%.
  constexpr double kRounding = 1e-9;
  const double worse = row.before.better == Better::kLower ? row.change->share : -row.change->share;
  if (std::abs(worse) <= tolerance + kRounding) return Verdict::kSame;
  if (could_be_chance(row)) return Verdict::kUnsure;
  return worse > 0 ? Verdict::kRegression : Verdict::kBetter;
}

class Judge {
 public:
  Judge(const Side& before, const Side& after, const Rules& rules)
      : before_(before), after_(after), rules_(rules), result_{.tolerance = rules.tolerance} {}

  Comparison run() && {
    match();
    estimate();
    warn();
    find_gap();
    return std::move(result_);
  }

 private:
  bool interpolates() const { return before_.chose_its_rates || after_.chose_its_rates; }

  void match() {
    for (const auto& [subject, group] : after_.groups) {
      if (const auto twin = before_.groups.find(subject); twin != before_.groups.end()) {
        add_rows(subject, twin->second, group, false);
      } else if (const std::optional<Group> made = interpolates() ? interpolate(before_, subject) : std::nullopt) {
        add_rows(subject, *made, group, true);
      } else {
        result_.only_after.push_back(subject);
      }
    }
    for (const auto& [subject, group] : before_.groups) {
      if (!after_.groups.contains(subject)) result_.only_before.push_back(subject);
    }
  }

  void add_rows(const Subject& subject, const Group& before, const Group& after, bool is_interpolated) {
    const auto add = [&](const Figure& from, const Figure& to) {
      const bool is_wanted =
          rules_.figures.empty() ? from.is_usual : std::ranges::count(rules_.figures, to_lower(from.name)) > 0;
      if (!is_wanted || (rules_.figures.empty() && from.values.empty() && to.values.empty())) return;
      Row& row = result_.rows.emplace_back(Row{subject, from, to, is_interpolated});
      row.reason =
          why_not_judged(row, before.is_saturated && after.is_saturated, before_.is_repeated && after_.is_repeated);
    };
    const auto without_values = [](const Figure& figure) {
      return Figure{figure.name, figure.unit, figure.better, figure.is_usual};
    };
    for (const Figure& figure : before.figures()) {
      const Figure* twin = after.find(figure.name);
      add(figure, twin != nullptr ? *twin : without_values(figure));
    }
    for (const Figure& figure : after.figures()) {
      if (!is_interpolated && before.find(figure.name) == nullptr) add(without_values(figure), figure);
    }
  }

  void estimate() {
    const auto judged = std::ranges::count_if(result_.rows, [](const Row& row) { return row.reason.empty(); });
    // Bonferroni's correction.
    const double risk = kRisk / std::max(1.0, static_cast<double>(judged));
    for (Row& row : result_.rows) {
      if (row.before.values.empty() || row.after.values.empty() || row.before.unit != row.after.unit) continue;
      row.change = estimate_change(row.before.values, row.after.values, risk);
      if (row.reason.empty()) row.verdict = verdict_of(row, rules_.tolerance);
    }
  }

  void warn() {
    std::vector<std::string>& warnings = result_.warnings;
    for (const std::string& text : differences(before_.plan, after_.plan))
      warnings.push_back("the plans differ: " + text);
    // A run that measured nothing may not have met its peer.
    if (!before_.groups.empty() && !after_.groups.empty()) {
      for (const std::string& text : differences(before_.machine, after_.machine))
        warnings.push_back("the machines differ: " + text);
    }
    std::ranges::set_union(before_.warnings, after_.warnings, std::back_inserter(warnings));
    const auto is_lost = [](const Row& row) { return !row.before.values.empty() && row.after.values.empty(); };
    if (const auto lost = std::ranges::count_if(result_.rows, is_lost); lost > 0)
      warnings.push_back(fmt::format("the new result lacks {} that the old one has", counted(lost, "figure")));
    if (interpolates()) return;
    for (const auto& [subjects, side] : {std::pair(&result_.only_before, &before_), {&result_.only_after, &after_}}) {
      const auto steps = std::ranges::count(*subjects, Subject::kStep, &Subject::kind);
      if (steps > 0) warnings.push_back(fmt::format("no match for {} of '{}'", counted(steps, "step"), side->name));
    }
  }

  void find_gap() {
    const bool lacks_part = after_.kind == "stat" || !result_.only_before.empty();
    if (after_.command_failed && !before_.command_failed) {
      result_.gap = Error(fmt::format("the command of '{}' failed, so it may have done less", after_.name),
                          "mend the command, and repeat the new run");
    } else if (!after_.is_complete && lacks_part) {
      result_.gap =
          Error(fmt::format("'{}' ended early, and lacks part of what '{}' measured", after_.name, before_.name),
                "repeat the new run");
    } else if (result_.judged() == 0) {
      result_.gap = Error(fmt::format("nothing could be compared between '{}' and '{}'", before_.name, after_.name),
                          before_.kind == "bench"
                              ? "steps match by size, threads and target rate; run both with the same flags"
                              : "both need a value for the same event or metric, of which more or less is better");
    }
  }

  const Side& before_;
  const Side& after_;
  const Rules& rules_;
  Comparison result_;
};

void check_figures(const Side& before, const Side& after, const Rules& rules) {
  std::set<std::string> known;
  for (const Side* side : {&before, &after}) {
    for (const auto& [subject, group] : side->groups) {
      for (const Figure& figure : group.figures()) known.insert(to_lower(figure.name));
    }
  }
  for (const std::string& name : rules.figures) {
    if (known.empty() || known.contains(name)) continue;
    throw usage_error(fmt::format("--figures: neither result has '{}'", name),
                      terminal_text(fmt::format("choose among {}", fmt::join(known, ", "))));
  }
}

}  // namespace

size_t Comparison::count(Verdict verdict) const { return std::ranges::count(rows, verdict, &Row::verdict); }

Comparison compare(const Side& before, const Side& after, const Rules& rules) {
  if (before.kind != after.kind) {
    throw Error(fmt::format("'{}' is of another kind than '{}': a {} result, not a {} result", after.name, before.name,
                            after.kind, before.kind),
                "compare two results of the same command");
  }
  if (!rules.figures.empty()) check_figures(before, after, rules);
  return Judge(before, after, rules).run();
}

}  // namespace rackgauge::compare
