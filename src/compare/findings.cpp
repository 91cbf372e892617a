#include <fmt/format.h>

#include "base/safe_text.h"
#include "compare/comparison.h"

namespace rackgauge::compare {
namespace {

std::string listed_files(std::vector<std::string> names) {
  for (std::string& name : names) name = fmt::format("'{}'", name);
  return listed(std::move(names));
}

std::string listed_subjects(const std::vector<Subject>& subjects) {
  std::vector<std::string> labels(subjects.size());
  std::ranges::transform(subjects, labels.begin(), &Subject::label);
  return listed(std::move(labels));
}

std::string name_of_row(const Row& row) {
  return fmt::format("{} ({})", terminal_text(row.before.name), row.subject.label());
}

std::string words_for(const Row& row) {
  if (row.concern == Concern::kMissing) return fmt::format("{}: {}", name_of_row(row), terminal_text(row.reason));
  const std::vector<double> values = row.after.values();
  std::string words = fmt::format("{} {}", name_of_row(row), format_change(row.change->share));
  if (values.size() == 1 || row.concern == Concern::kWorse) return words;
  const double worst = row.before.better == Better::kHigher ? std::ranges::min(values) : std::ranges::max(values);
  return fmt::format("{}, at worst {}", words, format_change(worsening(Better::kLower, row.change->before, worst)));
}

class Conclusion {
 public:
  Conclusion(Comparison& comparison, const Side& before, const Side& after)
      : comparison_(comparison), before_(before), after_(after) {}

  void draw(const Rules& rules) {
    comparison_.judgement.outcome = Outcome::kPass;
    find_regressions();
    find_broken_runs();
    // What a broken run lacks has the same cause.
    if (comparison_.is_whole) find_missing_steps();
    if (comparison_.is_whole) find_missing_repeats();
    if (comparison_.is_whole) find_missing_figures(rules);
    find_missed_limits();
    find_doubts();
  }

 private:
  void add(Outcome outcome, std::string code, std::string message, std::string remedy, const Side& side) {
    Judgement& judgement = comparison_.judgement;
    judgement.outcome = std::max(*judgement.outcome, outcome);
    const std::vector<std::string> subjects(side.hosts_and_adapters.begin(), side.hosts_and_adapters.end());
    judgement.add({std::move(code), Severity::kError, std::move(message), std::move(remedy), subjects});
  }

  void add_gap(std::string code, std::string message, std::string remedy, const Side& side) {
    comparison_.is_whole = false;
    add(Outcome::kInconclusive, std::move(code), std::move(message), std::move(remedy), side);
  }

  void add_failure(Outcome outcome, std::string code, const std::string& message, const std::string& remedy) {
    comparison_.is_whole = false;
    if (!comparison_.failure && comparison_.count(Verdict::kRegression) == 0)
      comparison_.failure.emplace(message, remedy);
    add(outcome, std::move(code), message, remedy, after_);
  }

  // Empty if no row has that concern.
  std::string rows_with(Concern concern) const {
    std::vector<std::string> words;
    for (const Row& row : comparison_.rows) {
      if (row.concern == concern) words.push_back(words_for(row));
    }
    return listed(std::move(words));
  }

  void find_regressions() {
    const bool is_of_a_link = after_.kind != "stat";
    if (const std::string rows = rows_with(Concern::kErratic); !rows.empty()) {
      add(Outcome::kFail, "erratic", fmt::format("far worse than before for part of the time: {}", rows),
          is_of_a_link ? "look for a flapping port, loss or other traffic; 'rackgauge report' shows when it happened"
                       : "look for what differed in those runs, such as their input or other work on the host",
          after_);
    }
    if (const std::string rows = rows_with(Concern::kWorse); !rows.empty()) {
      add(Outcome::kFail, "regression", fmt::format("worse than before: {}", rows),
          "find what changed between the runs; 'rackgauge report OLD NEW' sets them side by side", after_);
    }
  }

  void find_broken_runs() {
    if (!after_.failed.empty()) {
      add_failure(Outcome::kFail, "run-failed", fmt::format("{} failed, and ended early", listed_files(after_.failed)),
                  "fix what the result's 'error' reports, and repeat the new run");
    }
    if (!after_.command_failed.empty() && before_.command_failed.empty()) {
      add_failure(
          Outcome::kFail, "command-failed",
          fmt::format("the command of {} failed, so it may have done less", listed_files(after_.command_failed)),
          "fix the command, and repeat the new run");
    }
    if (!after_.interrupted.empty()) {
      add_failure(Outcome::kInconclusive, "run-interrupted",
                  fmt::format("{} was interrupted, and ended early", listed_files(after_.interrupted)),
                  "repeat the new run");
    }
    if (comparison_.is_whole && comparison_.judged() == 0) {
      add_failure(
          Outcome::kFail, "nothing-compared",
          fmt::format("nothing could be compared between '{}' and '{}'", before_.name, after_.name),
          before_.kind == "bench" ? "steps match by size, threads and target rate; run both with the same flags"
          : before_.kind == "link"
              ? "both need a figure that was measured; see each result's own findings"
              : "both need a value for the same event or metric, for which higher or lower is known to be better");
    }
    std::vector<std::string> broken = before_.failed;
    broken.insert(broken.end(), before_.interrupted.begin(), before_.interrupted.end());
    if (!broken.empty()) {
      add_gap("broken-baseline",
              fmt::format("{} failed or was interrupted, so the old side is incomplete", listed_files(broken)),
              "repeat the old run, or take that file out of its directory", before_);
    } else if (!before_.command_failed.empty()) {
      add_gap("broken-baseline",
              fmt::format("the command of {} failed, so it may have done less", listed_files(before_.command_failed)),
              "repeat the old run; if the command is meant to exit with that status, wrap it so that it exits with 0",
              before_);
    }
  }

  // A limit can be on what no row compares, such as loss.
  void find_missed_limits() {
    if (before_.met_limits.empty() || !before_.missed_limits.empty()) return;
    if (!after_.missed_limits.empty()) {
      add(Outcome::kFail, "limit-missed",
          fmt::format("{} missed a limit, and the old side missed none", listed_files(after_.missed_limits)),
          "fix what that result's own findings report", after_);
    } else if (!after_.unproven_limits.empty() && before_.unproven_limits.empty()) {
      add_gap("not-judged",
              fmt::format("{} was inconclusive, and the old side passed", listed_files(after_.unproven_limits)),
              "fix what that result's own findings report, and repeat the new run", after_);
    }
  }

  // A sweep has no knee if the link outgrew its rates, or if a busy host hid the bend.
  bool carried_old_knee(const Subject& knee) const {
    const double old_rate = typical(before_.groups.at(knee).figures().front().values());
    return std::ranges::any_of(after_.groups, [&](const auto& entry) {
      const auto& [subject, group] = entry;
      const Figure* rate = group.find(kRateName);
      if (!subject.is_paced_step() || subject.size != knee.size || rate == nullptr || rate->repeats.empty())
        return false;
      const Repeat carried = as_one_repeat(*rate);
      return carried.value + carried.excused >= (1 - comparison_.tolerance) * old_rate;
    });
  }

  bool is_expected_again(const Subject& subject) const {
    if (subject.type == Subject::kKnee) return !carried_old_knee(subject);
    if (!subject.is_paced_step() || (!before_.chose_its_rates && !after_.chose_its_rates)) return true;
    // An automatic sweep falls on other rates each time, but it must have some.
    const auto next = after_.groups.upper_bound({Subject::kStep, subject.size, subject.threads});
    return next == after_.groups.end() || !next->first.is_paced_step() || next->first.size != subject.size;
  }

  void find_missing_steps() {
    std::vector<Subject> missing = comparison_.only_before;
    std::erase_if(missing, [&](const Subject& subject) { return !is_expected_again(subject); });
    if (missing.empty()) return;
    add_gap(after_.kind == "bench" ? "missing-steps" : "missing-figures",
            fmt::format("'{}' lacks what '{}' measured: {}", after_.name, before_.name, listed_subjects(missing)),
            "run both with the same flags", after_);
  }

  // What a side lacks of the repeats that it set out to measure, or nothing.
  std::string lack_of_repeats(const Side& side) const {
    if (!side.cut_short.empty()) return fmt::format("{} lacks some of its repeats", listed_files(side.cut_short));
    if (const std::vector<Subject> subjects = short_of_repeats(side); !subjects.empty()) {
      return fmt::format("'{}' has fewer than its {} of: {}", side.name, counted(side.planned_repeats, "repeat"),
                         listed_subjects(subjects));
    }
    std::vector<std::string> figures;
    for (const Row& row : comparison_.rows) {
      if (row.verdict == Verdict::kNotJudged || row.subject.type == Subject::kKnee) continue;
      if (side.chose_its_rates && row.subject.is_paced_step()) continue;
      if ((&side == &before_ ? row.before : row.after).repeats.size() < side.planned_repeats)
        figures.push_back(name_of_row(row));
    }
    if (figures.empty()) return {};
    return fmt::format("some repeats of '{}' have no value for: {}", side.name, listed(std::move(figures)));
  }

  void find_missing_repeats() {
    for (const Side* side : {&after_, &before_}) {
      if (std::string lack = lack_of_repeats(*side); !lack.empty())
        return add_gap("missing-repeats", std::move(lack), "repeat that run", *side);
    }
    // A run that was killed leaves no file, and so no other trace.
    if (before_.is_folder && after_.is_folder && after_.planned_repeats < before_.planned_repeats) {
      add_gap("missing-repeats",
              fmt::format("'{}' holds {}, and '{}' holds {}", after_.name, counted(after_.planned_repeats, "result"),
                          before_.name, before_.planned_repeats),
              "make as many new runs as there are old ones", after_);
    }
  }

  void find_missing_figures(const Rules& rules) {
    std::string missing = rows_with(Concern::kMissing);
    for (const std::string& name : rules.figures) {
      const auto is_judged = [&](const Row& row) {
        return row.verdict != Verdict::kNotJudged && to_lower(row.before.name) == name;
      };
      if (missing.empty() && std::ranges::none_of(comparison_.rows, is_judged)) missing = terminal_text(name);
    }
    if (missing.empty()) return;
    add_gap("missing-figures", fmt::format("could not judge {}", missing),
            "measure it on both sides, or name the figures to compare with --figures", after_);
  }

  void find_doubts() {
    // Beside a regression, a figure that may be worse too is no cause of its own.
    if (comparison_.count(Verdict::kRegression) > 0) return;
    if (const std::string rows = rows_with(Concern::kBusyHost); !rows.empty()) {
      add(Outcome::kInconclusive, "busy-host",
          fmt::format("much worse than before, but the hosts' stalls could account for it: {}", rows),
          "repeat the new run while the hosts are idle, or give it CPUs of its own with --cpus and --peer-cpus",
          after_);
    }
    if (const std::string rows = rows_with(Concern::kNoisy); !rows.empty()) {
      add(Outcome::kInconclusive, "noisy",
          fmt::format("much worse than before, but noise could account for it: {}", rows),
          "run each side five times, alternating between them, and compare the two directories", after_);
    }
  }

  Comparison& comparison_;
  const Side& before_;
  const Side& after_;
};

}  // namespace

std::string listed(std::vector<std::string> items) {
  constexpr size_t kMostNamed = 3;
  if (items.size() > kMostNamed) {
    const size_t more = items.size() - kMostNamed;
    items.resize(kMostNamed);
    items.push_back(fmt::format("and {} more", more));
  }
  return fmt::to_string(fmt::join(items, "; "));
}

void conclude(Comparison& comparison, const Side& before, const Side& after, const Rules& rules) {
  Conclusion(comparison, before, after).draw(rules);
}

}  // namespace rackgauge::compare
