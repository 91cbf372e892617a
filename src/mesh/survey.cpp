#include "mesh/survey.h"

#include "mesh/node_check.h"
#include "mesh/threads.h"

namespace rackgauge::mesh {
namespace {

void check_fit(const SurveyPlan& plan, const Fleet& fleet, const Schedule& schedule) {
  if (plan.schedule.target >= fleet.size()) {
    throw usage_error(fmt::format("--target {} is not a rank of this job", plan.schedule.target),
                      fmt::format("use 0 to {}", fleet.size() - 1));
  }
  if (const uint64_t results = schedule.most_paths() * plan.steps; results > kMaxResults) {
    throw usage_error(fmt::format("the scan would give {} results, over the limit of {}", results, kMaxResults),
                      "use fewer --rounds, rails or steps");
  }
}

// The end of the path whose port is down, if there is one.
std::optional<Rank> end_that_is_down(const Fleet& fleet, const Path& path) {
  const Rail& rail = fleet.rails()[path.rail];
  if (!rail.ports[path.from]) return path.from;
  return rail.ports[path.to] ? std::nullopt : std::optional(path.to);
}

// No node is to blame if the transport works nowhere.
void check_any_ran(const Fleet& fleet, const ResultLog& results) {
  const PathResult* failed = nullptr;
  for (const PathResult& result : results.all) {
    if (end_that_is_down(fleet, result.path)) continue;
    if (result.status != PathStatus::kFailed) return;
    if (failed == nullptr) failed = &result;
  }
  if (failed == nullptr) return;
  throw Error("no pair could be measured: " + results.notes[failed->note],
              "run 'rackgauge doctor' on a host, or 'rackgauge bench' with the same flags between two hosts");
}

size_t next_round(const ResultLog& results) {
  const auto last = std::ranges::find_if(results.batches.rbegin(), results.batches.rend(), &BatchRecord::round);
  return last == results.batches.rend() ? 1 : last->round + 1;
}

// A path whose port is down gets its result without being tried. That of an absent rank gets none.
void run_round(std::span<const Batch> batches, size_t round, Purpose purpose, const Measure& measure, Survey& survey) {
  ResultLog& results = survey.results;
  for (Batch batch : batches) {
    std::erase_if(batch.paths, [&](const Path& path) {
      return survey.fleet.node(path.from).is_absent || survey.fleet.node(path.to).is_absent;
    });
    if (batch.paths.empty()) continue;
    results.batches.push_back({results.all.size(), round, purpose, batch.together});
    Batch possible{.together = batch.together, .is_duplex = batch.is_duplex};
    for (const Path& path : batch.paths) {
      const std::optional<Rank> down = end_that_is_down(survey.fleet, path);
      if (!down) {
        possible.paths.push_back(path);
        continue;
      }
      const std::string why = why_down(survey.fleet, *down, survey.fleet.rails()[path.rail].down.at(*down));
      results.all.push_back({.status = PathStatus::kUnreachable,
                             .path = path,
                             .batch = static_cast<uint32_t>(results.batches.size() - 1),
                             .note = results.notes.intern(why)});
    }
    measure(possible, results);
  }
}

// Where traffic may arrive by another port, a bad path is no evidence against the ports that it was meant for.
void drop_misdirected(const Fleet& fleet, std::vector<Suspect>& suspects) {
  for (size_t rail = 0; rail < fleet.rails().size(); ++rail) {
    if (fleet.rails()[rail].with_arp_flux().empty()) continue;
    std::erase_if(suspects, [&](const Suspect& suspect) {
      return suspect.rail == rail && suspect.defect != Defect::kRailDown && suspect.defect != Defect::kPortRate &&
             suspect.defect != Defect::kLostRank;
    });
  }
}

void add_threads(uint8_t rail, const Measure& measure, Survey& survey) {
  const Retests trials{
      .run = [&](std::span<const Batch> batches, Purpose purpose) { run_round(batches, 0, purpose, measure, survey); }};
  survey.threads[rail] = choose_threads(survey.fleet, rail, [&](const std::vector<Path>& paths, unsigned threads) {
    survey.threads[rail].count = threads;
    return trials.measure(survey.results, pack(paths, survey.fleet, 1, true), Purpose::kReference);
  });
}

void scan(const SurveyPlan& plan, const Schedule& schedule, const Measure& measure, Survey& survey) {
  std::vector<Path> measured;  // By the run that this one resumes.
  std::vector<bool> has_threads(survey.fleet.rails().size(), !plan.adds_threads);
  for (const PathResult& result : survey.results.all) {
    if (result.step != 0 || survey.results.is_retest(result)) continue;
    measured.push_back(result.path);
    has_threads[result.path.rail] = true;
  }
  std::ranges::sort(measured);
  survey.threads.resize(has_threads.size(), {plan.threads});
  for (; survey.finished_rounds < schedule.rounds(); ++survey.finished_rounds) {
    std::vector<Batch> batches = schedule.round(survey.finished_rounds);
    if (const uint8_t rail = batches.front().paths.front().rail; !has_threads[rail]) {
      add_threads(rail, measure, survey);
      has_threads[rail] = true;
    }
    for (Batch& batch : batches)
      std::erase_if(batch.paths, [&](const Path& path) { return std::ranges::binary_search(measured, path); });
    run_round(batches, next_round(survey.results), Purpose::kScan, measure, survey);
  }
}

// What follows the retests, or takes their place.
void finish_verdicts(Survey& survey) {
  drop_misdirected(survey.fleet, survey.verdicts.by_rail);
  cite_node_checks(survey.fleet, survey.verdicts);
  blame_common_causes(survey.fleet, survey.verdicts);
  survey.verdicts.merge_rails();
}

void find_suspects(const SurveyPlan& plan, const Measure& measure, const TakeInventory& take_inventory,
                   Survey& survey) {
  const Fleet& fleet = survey.fleet;
  const bool many_to_one = plan.schedule.pattern == Pattern::kManyToOne;
  const Retests retests{plan.retests, plan.schedule.parallel.value_or(kMaxRanks),
                        [&](std::span<const Batch> batches, Purpose purpose) {
                          run_round(batches, next_round(survey.results), purpose, measure, survey);
                        }};
  OutlierDetector detector(survey.results, fleet, survey.tolerance);
  ReferenceChecks references(fleet, survey.results, detector, retests);
  references.check_loss_baselines();
  references.raise_baselines();
  if (!many_to_one) references.compare_with_lone_paths();
  survey.baselines = detector.baselines();
  if (many_to_one) references.check_targets(survey.verdicts);
  if (plan.load && (survey.tolerance.bandwidth_ratio > 0 || fleet.has_expected_rate()))
    references.check_line_rates(*plan.load, survey.threads, many_to_one, survey.verdicts);
  localize_faults(fleet, survey.results, detector, retests, survey.verdicts);
  if (take_inventory) blame_changed_ports(fleet, take_inventory(), survey.verdicts);
  blame_outages(fleet, survey.results, survey.verdicts);
}

Tolerance tolerance_for(const SurveyPlan& plan, const Fleet& fleet) {
  const Tolerance usual = default_tolerance(fleet.shares_cpus());
  return {plan.bandwidth_ratio.value_or(usual.bandwidth_ratio), plan.bandwidth_floor.value_or(usual.bandwidth_floor),
          plan.latency_ratio.value_or(usual.latency_ratio),     plan.latency_floor.value_or(usual.latency_floor),
          plan.tail_ratio.value_or(usual.tail_ratio),           plan.tail_floor.value_or(usual.tail_floor)};
}

}  // namespace

void run_survey(const SurveyPlan& plan, const Measure& measure, Survey& survey, const TakeInventory& take_inventory) {
  const Fleet& fleet = survey.fleet;
  const Schedule schedule(fleet, plan.schedule);
  check_fit(plan, fleet, schedule);
  survey.planned_rounds = schedule.rounds();
  survey.tolerance = tolerance_for(plan, fleet);
  survey.accepted_oversubscription = plan.oversubscription;
  blame_down_ports(fleet, survey.verdicts);

  survey.phase = Phase::kScan;
  scan(plan, schedule, measure, survey);
  check_any_ran(fleet, survey.results);

  survey.phase = Phase::kRetests;
  find_suspects(plan, measure, take_inventory, survey);
  finish_verdicts(survey);
}

void judge_what_was_measured(Survey& survey) {
  if (survey.phase == Phase::kShutDown || survey.results.all.empty()) return survey.verdicts.merge_rails();
  if (survey.baselines.empty())
    survey.baselines = OutlierDetector(survey.results, survey.fleet, survey.tolerance).baselines();
  // The nodes that were named stand. All else is drawn anew, since the localisation cannot go on from halfway.
  Verdicts& verdicts = survey.verdicts;
  std::erase_if(verdicts.by_rail, [](const Suspect& suspect) { return !suspect.is_node(); });
  verdicts = {
      .by_rail = verdicts.by_rail, .slow_rails = verdicts.slow_rails, .oversubscription = verdicts.oversubscription};
  localize_faults(survey.fleet, survey.results, OutlierDetector(survey.baselines, survey.fleet, survey.tolerance), {},
                  verdicts);
  finish_verdicts(survey);
}

}  // namespace rackgauge::mesh
