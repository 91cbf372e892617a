#include "compare/comparison.h"

#include <fmt/format.h>

#include <cmath>

#include "base/safe_text.h"

namespace rackgauge::compare {
namespace {

constexpr const char* kErraticReason = "erratic";
constexpr const char* kLargeReason = "too large to pass";

bool is_paced_twin(const Subject& one, const Subject& other) {
  return one.is_paced_step() && other.is_paced_step() && one.size == other.size && one.threads == other.threads;
}

Repeat between(const Repeat& low, const Repeat& high, double part) {
  Repeat repeat{std::lerp(low.value, high.value, part), std::lerp(low.allowance, high.allowance, part),
                std::lerp(low.excused, high.excused, part)};
  if (low.scatter && high.scatter) repeat.scatter = std::lerp(*low.scatter, *high.scatter, part);
  return repeat;
}

// Close to the knee a slightly higher load gives a far longer queue, so response times there do not repeat.
bool is_near_knee(const Side& side, const Subject& subject) {
  constexpr double kNear = 0.9;
  const auto knee = side.groups.find({Subject::kKnee, subject.size, subject.threads});
  return subject.is_paced_step() && knee != side.groups.end() &&
         *subject.rate > kNear * typical(knee->second.figures().front().values());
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
  if (knee != side.groups.end() && *high.rate > typical(knee->second.figures().front().values())) return std::nullopt;
  const double part = (*subject.rate - *low.rate) / (*high.rate - *low.rate);
  Group group;
  for (Figure figure : low_group.figures()) {
    const Figure* upper = high_group.find(figure.name);
    if (figure.name == kRateName || upper == nullptr) continue;
    figure.repeats.resize(std::min(figure.repeats.size(), upper->repeats.size()));
    for (size_t pass = 0; pass < figure.repeats.size(); ++pass)
      figure.repeats[pass] = between(figure.repeats[pass], upper->repeats[pass], part);
    group.add(figure);
  }
  return group;
}

// Gives the row a reason if it cannot be judged. `is_asked_for` is true of a figure that the user named.
void screen(Row& row, bool are_backlogs, bool is_asked_for) {
  const auto lack = [](const Figure& figure, std::string_view side) {
    return fmt::format("not in the {} result{}{}", side, figure.reason.empty() ? "" : ": ", figure.reason);
  };
  const bool has_direction = row.before.better != Better::kUnknown;
  bool is_needed = is_asked_for;
  if (row.before.repeats.empty()) {
    row.reason = lack(row.before, "old");
  } else if (row.after.repeats.empty()) {
    row.reason = lack(row.after, "new");
    is_needed |= has_direction;
  } else if (row.before.unit != row.after.unit) {
    row.reason = "the units differ";
    is_needed |= has_direction;
  } else if (!has_direction) {
    row.reason = "it is not known whether higher or lower is better";
  } else {
    if (are_backlogs && row.before.name != kRateName)
      row.reason = "both steps are saturated, so this figure only measures their backlog";
    is_needed = false;
  }
  if (is_needed) row.concern = Concern::kMissing;
}

// A worsening that must not pass, even if noise could account for it. Times scatter more than rates, and tails most.
double large_change(const Figure& figure) {
  if (figure.better == Better::kHigher) return 0.17;
  return figure.is_tail ? 0.9 : 0.45;
}

bool has_stalls(const Figure& figure) {
  return std::ranges::any_of(figure.repeats, [](const Repeat& repeat) { return repeat.excused > 0; });
}

bool is_in_doubt(const Row& row, double large) {
  const Change& change = *row.change;
  const size_t repeats = std::min(row.before.repeats.size(), row.after.repeats.size());
  if (row.before.is_rare_event && change.after <= poisson_limit(change.before, repeats)) return false;
  return std::max(change.unexplained, change.worst_unexplained) > large;
}

void judge_row(Row& row, double tolerance) {
  // So that exactly 5% is not beyond 5%.
  tolerance += 1e-9;
  const Change& change = *row.change;
  const double worse = worsening(row.before.better, change.before, change.after);
  const double large = std::max(large_change(row.before), tolerance);
  // The variation within one run is a weaker guide than repeats are, so the tolerance is added to it.
  const auto least_for = [&](const Figure& baseline) { return baseline.repeats.size() > 1 ? 0 : tolerance; };
  const bool has_outlier = change.worst_repeat > large;
  if (has_outlier || (worse > tolerance && change.proven > least_for(row.before))) {
    row.verdict = Verdict::kRegression;
    row.concern = has_outlier && change.new_range > large ? Concern::kErratic : Concern::kWorse;
    if (row.concern == Concern::kErratic) row.reason = kErraticReason;
  } else if (is_in_doubt(row, large)) {
    row.verdict = Verdict::kUnsure;
    const bool is_the_hosts = change.unexplained > large && change.beyond_allowance <= large && has_stalls(row.after);
    row.concern = is_the_hosts ? Concern::kBusyHost : Concern::kNoisy;
    row.reason = kLargeReason;
  } else if (std::abs(worse) <= tolerance) {
    row.verdict = Verdict::kSame;
  } else if (worse < 0) {
    row.verdict = change.proven_gain > least_for(row.after) ? Verdict::kBetter : Verdict::kUnsure;
  } else {
    row.verdict = Verdict::kUnsure;
  }
}

// The figures are maxima. Shorter waits also come from the hosts' network stacks, whose stalls are not measured.
// `part` is what is taken off each new one.
bool shows_outage(const Figure& before, const Figure& after, double Repeat::*part, double tolerance) {
  constexpr double kShortestNs = 25e6;
  if (before.repeats.empty()) return false;
  const double usual = std::ranges::max(before.values());
  const double limit = usual + std::max(kShortestNs, usual * std::max(large_change(before), tolerance));
  return std::ranges::any_of(after.repeats, [&](const Repeat& repeat) { return repeat.value - repeat.*part > limit; });
}

class Judge {
 public:
  Judge(const Side& before, const Side& after, const Rules& rules)
      : before_(before), after_(after), rules_(rules), result_{.tolerance = rules.tolerance} {}

  Comparison run() && {
    match();
    estimate();
    if (rules_.figures.empty()) find_outages();
    warn();
    conclude(result_, before_, after_, rules_);
    return std::move(result_);
  }

 private:
  bool interpolates() const { return before_.chose_its_rates || after_.chose_its_rates; }

  void match() {
    for (const auto& [subject, group] : after_.groups) {
      if (interpolates() && is_near_knee(before_, subject)) {
        if (!before_.groups.contains(subject)) result_.only_after.push_back(subject);
      } else if (const auto twin = before_.groups.find(subject); twin != before_.groups.end()) {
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
      if (!is_wanted || (rules_.figures.empty() && from.repeats.empty() && to.repeats.empty())) return;
      Row& row = result_.rows.emplace_back(Row{subject, from, to, is_interpolated});
      screen(row, before.is_saturated && after.is_saturated, !rules_.figures.empty());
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
      if (row.before.repeats.empty() || row.after.repeats.empty() || row.before.unit != row.after.unit) continue;
      row.change = estimate_change(row.before, row.after, risk);
      if (row.reason.empty()) judge_row(row, rules_.tolerance);
    }
  }

  // An unpaced worker posts nothing while it waits, so an outage delays too few operations to reach the p99, and the
  // fewer the worse it is. The maximum still shows it, and gets a row if nothing else of its step does.
  void find_outages() {
    std::vector<Row>& rows = result_.rows;
    for (const auto& [subject, group] : after_.groups) {
      const auto twin = before_.groups.find(subject);
      if (subject.type != Subject::kStep || subject.rate || twin == before_.groups.end()) continue;
      const Figure* from = twin->second.find("max");
      const Figure* to = group.find("max");
      if (from == nullptr || to == nullptr || !shows_outage(*from, *to, &Repeat::excused, rules_.tolerance)) continue;
      const auto own = std::ranges::equal_range(rows, subject, {}, &Row::subject);
      if (std::ranges::count(own, Verdict::kRegression, &Row::verdict) > 0) continue;
      Row row{subject, *from, *to, false, estimate_change(*from, *to, kRisk)};
      row.change->interval.reset();
      const bool is_the_links = shows_outage(*from, *to, &Repeat::allowance, rules_.tolerance);
      row.verdict = is_the_links ? Verdict::kRegression : Verdict::kUnsure;
      row.concern = is_the_links ? Concern::kErratic : Concern::kBusyHost;
      row.reason = is_the_links ? kErraticReason : kLargeReason;
      rows.insert(own.end(), std::move(row));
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
    const auto added = std::ranges::count(result_.only_after, Subject::kStep, &Subject::type);
    if (added > 0 && !interpolates())
      warnings.push_back(fmt::format("no match for {} of '{}'", counted(added, "step"), after_.name));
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
