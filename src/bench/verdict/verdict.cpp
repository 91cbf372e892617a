#include "bench/verdict/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "bench/search/answer.h"
#include "bench/verdict/causes.h"
#include "bench/verdict/contradiction.h"

namespace rackgauge {
namespace {

using Quantity = Requirement::Quantity;

std::string step_words(const RunResult& run, size_t index) {
  const StepResult& step = run.steps[index];
  const std::optional<double> target = step.target_ops_per_s();
  return fmt::format("step {} ({}, {})", index + 1, format_size(step.request.size),
                     target ? format_rate(*target) + " ops/s" : "unpaced");
}

class RunJudge {
 public:
  explicit RunJudge(const RunResult& run) : run_(run) {}

  RunVerdict judge() && {
    if (run_.plan.slo || !run_.plan.requirements.empty()) verdict_.judgement.outcome = Outcome::kPass;
    if (run_.failure) judge_early_end();
    for (const Curve& curve : run_.curves) {
      if (run_.plan.slo) judge_slo(curve);
      if (curve.knee) answers_.push_back(*curve.knee);
    }
    for (size_t index = 0; index < run_.plan.requirements.size(); ++index) judge_requirement(index);
    if (verdict_.judgement.outcome == Outcome::kPass) judge_outages();
    std::ranges::stable_sort(verdict_.misses, {}, &Miss::step);
    add_causes(verdict_.judgement, run_, answers_);
    if (verdict_.judgement.outcome == Outcome::kPass) verdict_.headline = pass_words();
    verdict_.explained_step = step_to_explain();
    return std::move(verdict_);
  }

 private:
  // The first of the worst reasons becomes the headline.
  void count_against(Outcome outcome, std::string headline, Finding finding) {
    std::optional<Outcome>& so_far = verdict_.judgement.outcome;
    if (so_far && outcome > *so_far) {
      so_far = outcome;
      verdict_.headline = std::move(headline);
    }
    finding.subjects = hosts_of(run_);
    verdict_.judgement.add(std::move(finding));
  }

  void judge_early_end() {
    const Error& error = run_.failure->error;
    if (run_.interrupted()) {
      return count_against(Outcome::kInconclusive, "the run was interrupted",
                           {"interrupted", Severity::kWarning, error.what(), "run it again, to its end"});
    }
    count_against(Outcome::kFail, "the run did not finish",
                  {"run-failed", Severity::kError, error.what(),
                   error.hint().empty() ? "check the link and the other end, and run it again" : error.hint()});
  }

  void judge_slo(const Curve& curve) {
    if (curve.slo) return answers_.push_back(*curve.slo);
    const size_t last = curve.first_step + curve.step_count - 1;
    const Requirement& limit = *run_.plan.slo;
    answers_.push_back(last);
    count_against(Outcome::kFail, "no rate keeps " + limit.text(),
                  {"slo-missed", Severity::kError,
                   fmt::format("no rate keeps {}: in {}, {}", limit.text(), step_words(run_, last),
                               limit.describe(run_.steps[last])),
                   "remove what delays operations even at a light load, or loosen the limit"});
  }

  // Percentiles can miss an outage of an unpaced step, and a search steps around one.
  void judge_outages() {
    const auto step = std::ranges::find_if(run_.steps, &StepResult::had_outage);
    if (step == run_.steps.end()) return;
    count_against(
        Outcome::kInconclusive, "the run had an outage",
        {"not-judged", Severity::kError,
         fmt::format("the limits were met, but {} had an outage", step_words(run_, step - run_.steps.begin())),
         "find its cause, and run it again"});
  }

  // Every step that the user chose; of a search, its answer and that step's repeats.
  std::vector<size_t> steps_to_judge(const Requirement& requirement, std::string& doubt) const {
    std::vector<size_t> steps;
    if (!run_.plan.searches()) {
      for (size_t index = 0; index < run_.steps.size(); ++index) steps.push_back(index);
      return steps;
    }
    const size_t pass_length =
        std::ranges::count(run_.steps, 0, [](const StepResult& step) { return step.request.pass; });
    for (const Curve& curve : run_.curves) {
      std::optional<size_t> judged = curve.slo;
      if (!run_.plan.slo) {
        const SweepAnswer answer = answer_of_sweep(run_.steps_of(curve), requirement.quantity());
        judged = curve.first_step + answer.step;
        if (!answer.is_certain) doubt = "there is no knee, since " + curve.no_knee_reason;
      }
      if (const std::string other = contradiction_in(run_.steps_of(curve), requirement); !other.empty()) doubt = other;
      for (size_t index = judged.value_or(run_.steps.size()); index < run_.steps.size(); index += pass_length)
        steps.push_back(index);
    }
    return steps;
  }

  void judge_requirement(size_t number) {
    const Requirement& requirement = run_.plan.requirements[number];
    std::string doubt;
    std::vector<size_t> missed;
    for (const size_t index : steps_to_judge(requirement, doubt)) {
      const StepResult& step = run_.steps[index];
      answers_.push_back(index);
      if (requirement.missed_by(step)) {
        missed.push_back(index);
        verdict_.misses.push_back({index, number});
      } else if (const std::string unproven = requirement.unproven_by(step); !unproven.empty()) {
        doubt = fmt::format("in {}, {}", step_words(run_, index), unproven);
      }
    }
    if (!missed.empty()) {
      const std::string more =
          missed.size() > 1 ? fmt::format("; so did {}", counted(missed.size() - 1, "more step")) : "";
      count_against(Outcome::kFail, requirement.text() + " was missed",
                    {"limit-missed", Severity::kError, miss_words(run_, {missed.front(), number}) + more,
                     "mend any cause that is named below; else check the link, or offer it less"});
    } else if (!doubt.empty()) {
      count_against(
          Outcome::kInconclusive, requirement.text() + " could not be judged",
          {"not-judged", Severity::kError, fmt::format("{} could not be judged: {}", requirement.text(), doubt),
           "remove the cause, and run it again"});
    }
  }

  std::string pass_words() const {
    std::vector<std::string> clauses;
    if (run_.plan.slo) clauses.push_back("a rate keeps " + run_.plan.slo->text());
    for (const Requirement& requirement : run_.plan.requirements)
      clauses.push_back(fmt::format("{} met {}", judged_words(requirement.quantity()), requirement.text()));
    return fmt::to_string(fmt::join(clauses, "; "));
  }

  std::string_view judged_words(Quantity quantity) const {
    if (!run_.plan.searches()) return "every step";
    if (run_.plan.slo) return "that rate";
    if (quantity == Quantity::kLoss) return "the highest rate below capacity";
    return quantity == Quantity::kLatency ? "the knee" : "the peak";
  }

  // Every step has a tail, and on any host most of it is someone's stall. It is blame only where something went wrong,
  // and where packets were lost, they are the better explanation.
  std::optional<size_t> step_to_explain() const {
    const Judgement& judgement = verdict_.judgement;
    const Finding* const loss = judgement.find("loss");
    if (run_.steps.empty() || (loss != nullptr && loss->severity != Severity::kNote)) return std::nullopt;
    for (const Miss& miss : verdict_.misses) {
      if (run_.plan.requirements[miss.requirement].needs_latency()) return miss.step;
    }
    const auto worst_by = [&](auto badness) {
      return std::ranges::max_element(run_.steps, {}, badness) - run_.steps.begin();
    };
    if (judgement.find("slo-missed") != nullptr) return run_.steps.size() - 1;
    if (judgement.find("stall") != nullptr) return worst_by([](const StepResult& step) { return step.stalls.total; });
    if (judgement.find("saturated") != nullptr) return worst_by(&StepResult::shortfall);
    if (judgement.find("busy-host") == nullptr && judgement.find("throttled") == nullptr) return std::nullopt;
    return worst_by([](const StepResult& step) {
      return step.client.starved + step.client.throttled + step.server.starved + step.server.throttled;
    });
  }

  const RunResult& run_;
  RunVerdict verdict_;
  std::vector<size_t> answers_;  // The steps that the run's conclusions rest on.
};

}  // namespace

RunVerdict judge_run(const RunResult& run) { return RunJudge(run).judge(); }

std::string miss_words(const RunResult& run, const Miss& miss) {
  const Requirement& requirement = run.plan.requirements[miss.requirement];
  return fmt::format("{} missed {}: {}", step_words(run, miss.step), requirement.text(),
                     requirement.describe(run.steps[miss.step]));
}

}  // namespace rackgauge
