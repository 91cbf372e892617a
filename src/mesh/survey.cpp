#include "mesh/survey.h"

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
              "run 'rackgauge doctor' on a host, or 'rackgauge bench' with the same flags between two");
}

// A path whose port is down gets its result without being tried.
void run_round(std::span<const Batch> batches, Purpose purpose, const Measure& measure, Survey& survey) {
  ResultLog& results = survey.results;
  const size_t round = results.batches.empty() ? 1 : results.batches.back().round + 1;
  for (const Batch& batch : batches) {
    results.batches.push_back({results.all.size(), round, purpose, batch.together});
    Batch possible{.together = batch.together};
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
      return suspect.rail == rail && suspect.defect != Defect::kRailDown && suspect.defect != Defect::kPortRate;
    });
  }
}

void find_suspects(const SurveyPlan& plan, const Measure& measure, const TakeInventory& take_inventory,
                   Survey& survey) {
  const Fleet& fleet = survey.fleet;
  const bool many_to_one = plan.schedule.pattern == Pattern::kManyToOne;
  const Retests retests{
      plan.retests, plan.schedule.parallel.value_or(kMaxRanks),
      [&](std::span<const Batch> batches, Purpose purpose) { run_round(batches, purpose, measure, survey); }};
  OutlierDetector detector(survey.results, fleet, survey.tolerance);
  ReferenceChecks references(fleet, survey.results, detector, retests);
  references.check_loss_baselines();
  references.raise_baselines();
  survey.baselines = detector.baselines();
  if (many_to_one) references.check_targets(survey.verdicts);
  if (plan.load && survey.tolerance.bandwidth_ratio > 0)
    references.check_line_rates(*plan.load, many_to_one, survey.verdicts);
  localize_faults(fleet, survey.results, detector, retests, survey.verdicts);
  if (take_inventory) blame_changed_ports(fleet, take_inventory(), survey.verdicts);
  blame_outages(fleet, survey.results, survey.verdicts);
  drop_misdirected(fleet, survey.verdicts.by_rail);
}

Tolerance tolerance_for(const SurveyPlan& plan, const Fleet& fleet) {
  const Tolerance usual = default_tolerance(fleet.shares_cpus());
  return {plan.bandwidth_ratio.value_or(usual.bandwidth_ratio), plan.bandwidth_floor.value_or(usual.bandwidth_floor),
          plan.latency_ratio.value_or(usual.latency_ratio),     plan.latency_floor.value_or(usual.latency_floor),
          plan.tail_ratio.value_or(usual.tail_ratio),           plan.tail_floor.value_or(usual.tail_floor)};
}

}  // namespace

std::vector<Batch> ResultLog::repeats(const std::set<uint32_t>& earlier) const {
  std::vector<Batch> again;
  for (const uint32_t batch : earlier) {
    std::vector<Path>& paths = again.emplace_back(Batch{.together = batches[batch].together}).paths;
    for (size_t index = batches[batch].first_result; index < batch_end(batch); ++index) {
      if (all[index].step == 0) paths.push_back(all[index].path);
    }
  }
  return again;
}

void run_survey(const SurveyPlan& plan, const Measure& measure, Survey& survey,
                const TakeInventory& take_inventory) try {
  const Fleet& fleet = survey.fleet;
  const Schedule schedule(fleet, plan.schedule);
  check_fit(plan, fleet, schedule);
  survey.planned_rounds = schedule.rounds();
  survey.tolerance = tolerance_for(plan, fleet);
  blame_down_ports(fleet, survey.verdicts);

  survey.phase = Phase::kScan;
  for (; survey.finished_rounds < schedule.rounds(); ++survey.finished_rounds)
    run_round(schedule.round(survey.finished_rounds), Purpose::kScan, measure, survey);
  check_any_ran(fleet, survey.results);

  survey.phase = Phase::kRetests;
  find_suspects(plan, measure, take_inventory, survey);
  survey.verdicts.merge_rails();
} catch (...) {
  // What was found before the failure stands.
  survey.verdicts.merge_rails();
  throw;
}

}  // namespace rackgauge::mesh
