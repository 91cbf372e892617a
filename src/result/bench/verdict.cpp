#include <fmt/format.h>

#include "base/units.h"
#include "result/bench/analysis.h"
#include "result/bench/knee.h"
#include "result/objection.h"

namespace rackgauge {
namespace {

using Quantity = Requirement::Quantity;

// A step that fell this far short carried all that the link could. A smaller shortfall may be one late moment.
constexpr double kClearOverload = 0.2;
constexpr double kShareOfPacedBest = 0.8;
// On the fastest links, keeping a schedule costs much of the rate.
constexpr double kShareOfUnpacedBest = 0.5;
constexpr const char* kCapacityChanged = "the link's capacity changed, and in another overloaded step ";

std::string fall_in_capacity(std::span<const StepResult> steps, const Requirement& limit) {
  double expected = 0;
  for (const StepResult& step : steps)
    expected = std::max(expected, step.ops_per_s * (step.is_paced() ? kShareOfPacedBest : kShareOfUnpacedBest));
  for (const StepResult& step : steps) {
    const bool was_held_back = step.was_disturbed() || step.had_outage() || step.has(Flag::kGeneratorBound);
    if (step.shortfall > kClearOverload && !was_held_back && step.ops_per_s < expected && limit.missed_by(step))
      return kCapacityChanged + limit.describe(step);
  }
  // A step in turns averages over the whole sweep, so a fall shows in full only in its later turns.
  const std::optional<double> least = least_capacity(steps);
  if (!least || *least >= kShareAfterAFall * steps.front().ops_per_s) return {};
  const StepResult slowest{.ops_per_s = *least,
                           .bytes_per_s = *least * static_cast<double>(steps.front().request.size)};
  return limit.missed_by(slowest) ? kCapacityChanged + limit.describe(slowest) : "";
}

// The steps are taken together, so that one burst after a stall of the sender does not count for much.
std::string loss_below_capacity(std::span<const StepResult> steps, const Requirement& limit) {
  const auto summed = [&](RunEnd end) {
    PacketLoss sum;
    for (const StepResult& step : steps) {
      if (!step.overfilled) sum = sum + step.health_at(end).loss.value_or(PacketLoss());
    }
    return sum;
  };
  const std::string where = "over all the steps below capacity, ";
  const PacketLoss client = summed(RunEnd::kClient);
  const PacketLoss server = summed(RunEnd::kServer);
  StepResult all;
  all.set_health({.loss = client}, {.loss = server});
  if (all.lost_packets() && limit.missed_by(all)) return where + limit.describe(all);
  for (const PacketLoss& loss : {client, server}) {
    if (loss.at_worst().is_notable() && limit.left_in_doubt_by(loss)) return where + describe_doubt(loss);
  }
  return {};
}

// A limit beside a search judges one step, but the link may have been worse while the others ran. This gives what they
// show against the limit, in words; empty if nothing.
std::string contradiction_in(std::span<const StepResult> steps, const Requirement& limit) {
  if (limit.needs_latency()) return {};
  return limit.quantity() == Quantity::kLoss ? loss_below_capacity(steps, limit) : fall_in_capacity(steps, limit);
}

std::string step_words(const BenchResult& run, size_t index) {
  const StepResult& step = run.steps[index];
  return fmt::format("step {} ({}{})", index + 1, step.request.size > 0 ? format_size(step.request.size) + ", " : "",
                     step.target_ops_per_s ? format_rate(*step.target_ops_per_s) + " ops/s" : "unpaced");
}

Miss make_miss(const BenchResult& run, size_t step, const Requirement& limit) {
  Miss miss{step, limit};
  (limit.quantity() == Quantity::kBandwidth ? miss.measured_bytes_per_s
   : limit.quantity() == Quantity::kRate    ? miss.measured_ops_per_s
   : limit.quantity() == Quantity::kLoss    ? miss.measured_share
                                            : miss.measured_ns) = limit.measured_in(run.steps[step]).value_or(NAN);
  miss.message = describe_miss(run, miss);
  return miss;
}

// A neighbour can make most of a tail with too little CPU time for a finding. This gives the share of the window that
// such a one took, and 0 for what any host's own programs take.
double window_share_of_culprit(const StepResult& step) {
  constexpr Nanos kLeastTime = 40 * kMillisecond;
  constexpr double kLeastWindowShare = 0.02;
  if (!step.tail || step.tail->culprits.empty() || step.window <= 0) return 0;
  const Culprit& first = step.tail->culprits.front();
  const double share = to_seconds(first.time) / to_seconds(step.window) / std::max<size_t>(first.cpus.size(), 1);
  return !first.own && first.share >= 0.5 && first.time >= kLeastTime && share >= kLeastWindowShare ? share : 0;
}

class RunJudge {
 public:
  explicit RunJudge(BenchResult& run) : run_(run) {}

  void judge() {
    const bool has_limits = run_.plan.slo || !run_.plan.require.empty() || !run_.missed.empty();
    run_.outcome = has_limits ? std::optional(Outcome::kPass) : std::nullopt;
    run_.outcome_reason = has_limits ? pass_words() : "no --require or --slo was given";
    run_.findings.clear();
    if (run_.status != Status::kOk) count_against(early_end_of(run_));
    for (const Curve& curve : run_.curves) {
      if (run_.plan.slo) judge_slo(curve, *run_.plan.slo);
      if (const std::optional<size_t> knee = curve.knee_step()) judged_steps_.push_back(*knee);
    }
    if (run_.missed.empty()) {
      for (const Requirement& requirement : run_.plan.require) judge_requirement(requirement);
    } else {
      count_stored_misses();
    }
    if (run_.outcome == Outcome::kPass) judge_outages();
    add_causes(run_, judged_steps_);
    add_receiver_drops(run_);
    run_.explained_step = step_to_explain();
  }

 private:
  void count_against(Objection objection) {
    objection.finding.subjects = host_names(run_);
    raise_objection(run_, std::move(objection));
  }

  void judge_slo(const Curve& curve, const Requirement& limit) {
    if (const std::optional<size_t> confirmed = curve.slo_step()) return judged_steps_.push_back(*confirmed);
    if (!curve.missed_slo() || curve.step_count == 0) return;
    const size_t last = curve.last_step();
    judged_steps_.push_back(last);
    count_against({Outcome::kFail,
                   "no rate meets " + limit.text(),
                   {"slo-missed", Severity::kError,
                    fmt::format("no rate meets {}: in {}, {}", limit.text(), step_words(run_, last),
                                limit.describe(run_.steps[last])),
                    "remove what delays operations even at a light load, or loosen the limit"}});
  }

  // Percentiles can miss an outage of an unpaced step, and a search steps around one.
  void judge_outages() {
    const auto step = std::ranges::find_if(run_.steps, &StepResult::had_outage);
    if (step == run_.steps.end()) return;
    count_against(
        {Outcome::kInconclusive,
         "the run had an outage",
         {"not-judged", Severity::kError,
          fmt::format("the limits were met, but {} had an outage", step_words(run_, step - run_.steps.begin())),
          "find the cause of the outage, and run again"}});
  }

  // Every step that the user chose; of a search, its answer and that step's repeats.
  std::vector<size_t> steps_to_judge(const Requirement& requirement, std::string& doubt) const {
    std::vector<size_t> steps;
    if (!run_.plan.searches()) {
      for (size_t index = 0; index < run_.steps.size(); ++index) {
        if (!run_.plan.is_yardstick(run_.steps[index])) steps.push_back(index);
      }
      return steps;
    }
    const size_t pass_length = std::max<size_t>(
        std::ranges::count(run_.steps, 0, [](const StepResult& step) { return step.request.pass; }), 1);
    for (const Curve& curve : run_.curves) {
      if (curve.step_count == 0) continue;
      std::optional<size_t> judged = curve.slo_step();
      if (!run_.plan.slo) {
        const SweepAnswer answer = answer_of_sweep(run_.steps_of(curve), requirement.quantity());
        judged = curve.first_step + answer.step;
        if (!answer.is_certain) doubt = "there is no knee, since " + curve.knee_reason;
      }
      for (size_t first = curve.first_step; first < run_.steps.size(); first += pass_length) {
        const auto pass = std::span(run_.steps).subspan(first, std::min(curve.step_count, run_.steps.size() - first));
        if (const std::string other = contradiction_in(pass, requirement); !other.empty()) doubt = other;
      }
      for (size_t index = judged.value_or(run_.steps.size()); index < run_.steps.size(); index += pass_length)
        steps.push_back(index);
    }
    return steps;
  }

  void count_misses(const Miss& first, size_t count) {
    const std::string more = count > 1 ? fmt::format("; so did {}", counted(count - 1, "more step")) : "";
    count_against({Outcome::kFail,
                   first.require.text() + " was missed",
                   {"limit-missed", Severity::kError, first.message + more,
                    "fix any cause that is named below; otherwise check the link, or lower the load"}});
  }

  void count_stored_misses() {
    std::map<std::string_view, size_t> counts;
    for (const Miss& miss : run_.missed) ++counts[miss.require.text()];
    for (const Miss& miss : run_.missed) {
      judged_steps_.push_back(miss.step);
      if (const size_t count = std::exchange(counts[miss.require.text()], 0); count > 0) count_misses(miss, count);
    }
  }

  void judge_requirement(const Requirement& requirement) {
    std::string doubt;
    std::vector<Miss>& missed = run_.missed;
    const size_t earlier = missed.size();
    for (const size_t index : steps_to_judge(requirement, doubt)) {
      const StepResult& step = run_.steps[index];
      judged_steps_.push_back(index);
      if (requirement.missed_by(step)) {
        missed.push_back(make_miss(run_, index, requirement));
      } else if (const std::string unproven = requirement.unproven_by(step); !unproven.empty()) {
        doubt = fmt::format("in {}, {}", step_words(run_, index), unproven);
      }
    }
    if (missed.size() > earlier) {
      count_misses(missed[earlier], missed.size() - earlier);
      std::ranges::stable_sort(missed, {}, &Miss::step);
    } else if (!doubt.empty()) {
      count_against(
          {Outcome::kInconclusive,
           requirement.text() + " could not be judged",
           {"not-judged", Severity::kError, fmt::format("{} could not be judged: {}", requirement.text(), doubt),
            "remove the cause, and run again"}});
    }
  }

  std::string pass_words() const {
    std::vector<std::string> clauses;
    if (run_.plan.slo) clauses.push_back("a rate meets " + run_.plan.slo->text());
    for (const Requirement& requirement : run_.plan.require)
      clauses.push_back(fmt::format("{} met {}", judged_words(requirement.quantity()), requirement.text()));
    return fmt::to_string(fmt::join(clauses, "; "));
  }

  std::string_view judged_words(Quantity quantity) const {
    if (run_.plan.rates_follow_peak()) return "every paced step";
    if (!run_.plan.searches()) return "every step";
    if (run_.plan.slo) return "that rate";
    if (quantity == Quantity::kLoss) return "the highest rate below capacity";
    return quantity == Quantity::kLatency ? "the knee" : "the peak";
  }

  // Every step has a tail, and on any host most of it is someone's stall. It is blame only where something went wrong,
  // and where packets were lost, they are the better explanation.
  std::optional<size_t> step_to_explain() const {
    const Finding* const loss = run_.find("loss");
    if (run_.steps.empty() || (loss != nullptr && loss->severity != Severity::kNote)) return std::nullopt;
    for (const Miss& miss : run_.missed) {
      if (miss.require.needs_latency()) return miss.step;
    }
    const auto worst_by = [&](auto badness) {
      return std::ranges::max_element(run_.steps, {}, badness) - run_.steps.begin();
    };
    for (const Curve& curve : run_.curves) {
      if (curve.missed_slo() && curve.step_count > 0) return curve.last_step();
    }
    if (run_.find("stall") != nullptr) return worst_by([](const StepResult& step) { return step.stall_times().total; });
    if (run_.find("saturated") != nullptr) return worst_by(&StepResult::shortfall);
    if (run_.find("busy-host") == nullptr && run_.find("throttled") == nullptr) {
      const size_t step = worst_by(window_share_of_culprit);
      return window_share_of_culprit(run_.steps[step]) > 0 ? std::optional(step) : std::nullopt;
    }
    return worst_by([](const StepResult& step) {
      const auto [client, server] = step.health.value_or(BothEnds<EndHealth>());
      return client.starved + client.throttled + server.starved + server.throttled;
    });
  }

  BenchResult& run_;
  std::vector<size_t> judged_steps_;  // The steps that the run's conclusions rest on.
};

}  // namespace

void judge_run(BenchResult& run) { RunJudge(run).judge(); }

std::string describe_miss(const BenchResult& run, const Miss& miss) {
  return fmt::format("{} missed {}: {}", step_words(run, miss.step), miss.require.text(),
                     miss.require.describe(run.steps[miss.step]));
}

}  // namespace rackgauge
