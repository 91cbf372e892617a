#include "mesh/survey.h"

#include <fmt/core.h>

#include "mesh/verdict/inquiry.h"
#include "mesh/verdict/outages.h"
#include "mesh/verdict/references.h"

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

// The end of the path whose port is down, if there is one.
std::optional<Rank> end_that_is_down(const Fleet& fleet, const Path& path) {
  const Rail& rail = fleet.rails()[path.rail];
  if (!rail.ports[path.from]) return path.from;
  return rail.ports[path.to] ? std::nullopt : std::optional(path.to);
}

// No node is to blame if the transport works nowhere.
void check_any_ran(const Fleet& fleet, const Cells& cells) {
  const Cell* failed = nullptr;
  for (const Cell& cell : cells.all) {
    if (end_that_is_down(fleet, cell.path)) continue;
    if (cell.status != CellStatus::kFailed) return;
    if (failed == nullptr) failed = &cell;
  }
  if (failed == nullptr) return;
  throw Error("no pair could be measured: " + cells.notes[failed->note],
              "run 'rackgauge doctor' on a host, or 'rackgauge bench' with the same flags between two");
}

// A path whose port is down gets its cell without being tried.
void run_round(std::span<const Batch> batches, Purpose purpose, const Measure& measure, Survey& survey) {
  Cells& cells = survey.cells;
  const size_t round = cells.batches.empty() ? 1 : cells.batches.back().round + 1;
  for (const Batch& batch : batches) {
    cells.batches.push_back({cells.all.size(), round, purpose, batch.together});
    Batch possible{.together = batch.together};
    for (const Path& path : batch.paths) {
      const std::optional<Rank> down = end_that_is_down(survey.fleet, path);
      if (!down) {
        possible.paths.push_back(path);
        continue;
      }
      const std::string why = why_down(survey.fleet, *down, survey.fleet.rails()[path.rail].down.at(*down));
      cells.all.push_back({.path = path,
                           .batch = static_cast<uint32_t>(cells.batches.size() - 1),
                           .note = cells.notes.number_of(why),
                           .status = CellStatus::kUnreachable});
    }
    measure(possible, cells);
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
  Yardstick yardstick(survey.cells, fleet, survey.tolerance);
  References references(fleet, survey.cells, yardstick, retests);
  references.check_loss_norms();
  references.raise_norms();
  survey.norms = yardstick.norms();
  if (many_to_one) references.check_targets(survey.verdicts);
  if (plan.load && survey.tolerance.bandwidth_ratio > 0)
    references.check_line_rates(*plan.load, many_to_one, survey.verdicts);
  inquire(fleet, survey.cells, yardstick, retests, survey.verdicts);
  if (take_inventory) name_changed_ports(fleet, take_inventory(), survey.verdicts);
  name_outages(fleet, survey.cells, survey.verdicts);
  drop_misdirected(fleet, survey.verdicts.by_rail);
}

}  // namespace

Tolerance SurveyPlan::tolerance_for(const Fleet& fleet) const {
  const Tolerance usual = Tolerance::usual(fleet.shares_cpus());
  return {bandwidth_ratio.value_or(usual.bandwidth_ratio), bandwidth_floor.value_or(usual.bandwidth_floor),
          latency_ratio.value_or(usual.latency_ratio),     latency_floor.value_or(usual.latency_floor),
          tail_ratio.value_or(usual.tail_ratio),           tail_floor.value_or(usual.tail_floor)};
}

void run_survey(const SurveyPlan& plan, const Measure& measure, Survey& survey,
                const TakeInventory& take_inventory) try {
  const Fleet& fleet = survey.fleet;
  const Schedule schedule(fleet, plan.schedule);
  check_fit(plan, fleet, schedule);
  survey.planned_rounds = schedule.rounds();
  survey.tolerance = plan.tolerance_for(fleet);
  name_down_ports(fleet, survey.verdicts);

  survey.phase = "scan";
  for (; survey.finished_rounds < schedule.rounds(); ++survey.finished_rounds)
    run_round(schedule.round(survey.finished_rounds), Purpose::kScan, measure, survey);
  check_any_ran(fleet, survey.cells);

  survey.phase = "retests";
  find_suspects(plan, measure, take_inventory, survey);
  survey.verdicts.merge_rails();
} catch (...) {
  // What was found before the failure stands.
  survey.verdicts.merge_rails();
  throw;
}

double Group::fairness() const {
  double squares = 0;
  for (const Cell* cell : cells) squares += cell->ok() ? double{cell->bytes_per_s} * cell->bytes_per_s : 0;
  return bytes_per_s * bytes_per_s / (static_cast<double>(cells.size()) * squares);
}

void for_each_group(const Cells& cells, const std::function<void(const Group&)>& visit) {
  for (size_t batch = 0; batch < cells.batches.size(); ++batch) {
    if (!cells.batches[batch].together || cells.batches[batch].purpose != Purpose::kScan) continue;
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
