#include "mesh/survey.h"

#include <fmt/core.h>

namespace rackgauge::mesh {
namespace {

void check_fit(const SurveyPlan& plan, const Fleet& fleet, const Schedule& schedule) {
  if (plan.schedule.target >= fleet.size()) {
    throw usage_error(fmt::format("--target {} is not a rank of this job", plan.schedule.target),
                      fmt::format("use 0 to {}", fleet.size() - 1));
  }
  if (const uint64_t cells = schedule.most_paths() * plan.steps; cells > kMaxCells) {
    throw usage_error(fmt::format("the scan would give {} results, over the limit of {}", cells, kMaxCells),
                      "use fewer --rounds, rails or steps");
  }
}

// No node is to blame if the transport works nowhere.
void check_any_ran(const Cells& cells) {
  if (!std::ranges::all_of(cells.all, [](const Cell& cell) { return cell.status == CellStatus::kFailed; })) return;
  throw Error("no pair could be measured: " + cells.notes[cells.all.front().note],
              "run 'rackgauge doctor' on a host, or 'rackgauge bench' with the same flags between two");
}

}  // namespace

Tolerance SurveyPlan::tolerance_for(const Fleet& fleet) const {
  const Tolerance usual = Tolerance::usual(fleet.shares_cpus());
  return {bandwidth_ratio.value_or(usual.bandwidth_ratio), bandwidth_floor.value_or(usual.bandwidth_floor),
          latency_ratio.value_or(usual.latency_ratio),     latency_floor.value_or(usual.latency_floor),
          tail_ratio.value_or(usual.tail_ratio),           tail_floor.value_or(usual.tail_floor)};
}

void run_survey(const SurveyPlan& plan, const Measure& measure, Survey& survey) {
  const Fleet& fleet = survey.fleet;
  Cells& cells = survey.cells;
  const Schedule schedule(fleet, plan.schedule);
  check_fit(plan, fleet, schedule);
  survey.planned_rounds = schedule.rounds();
  survey.tolerance = plan.tolerance_for(fleet);

  size_t round = 0;
  const auto run_round = [&](std::span<const Batch> batches, bool retest) {
    ++round;
    for (const Batch& batch : batches) {
      cells.batches.push_back({cells.all.size(), round, retest, batch.together});
      measure(batch, cells);
    }
  };
  survey.phase = "scan";
  for (; survey.finished_rounds < schedule.rounds(); ++survey.finished_rounds)
    run_round(schedule.round(survey.finished_rounds), false);

  check_any_ran(cells);
  survey.phase = "retests";
  const Yardstick yardstick(cells, fleet, survey.tolerance);
  survey.norms = yardstick.norms();
  const Retests retests{plan.retests, plan.schedule.parallel.value_or(kMaxRanks),
                        [&](std::span<const Batch> batches) { run_round(batches, true); }};
  survey.verdicts = inquire(fleet, cells, yardstick, retests);
}

double Group::fairness() const {
  double squares = 0;
  for (const Cell* cell : cells) squares += cell->ok() ? double{cell->bytes_per_s} * cell->bytes_per_s : 0;
  return bytes_per_s * bytes_per_s / (static_cast<double>(cells.size()) * squares);
}

void for_each_group(const Cells& cells, const std::function<void(const Group&)>& visit) {
  for (size_t batch = 0; batch < cells.batches.size(); ++batch) {
    if (!cells.batches[batch].together || cells.batches[batch].retest) continue;
    std::map<uint16_t, Group> steps;
    for (size_t index = cells.batches[batch].first_cell; index < cells.end_of(batch); ++index) {
      const Cell& cell = cells.all[index];
      steps[cell.step].cells.push_back(&cell);
      steps[cell.step].bytes_per_s += cell.ok() ? cell.bytes_per_s : 0;
    }
    for (const auto& [step, group] : steps) visit(group);
  }
}

}  // namespace rackgauge::mesh
