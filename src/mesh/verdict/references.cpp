#include "mesh/verdict/references.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

namespace rackgauge::mesh {
namespace {

// With more targets than this on a rail, the norm comes from enough others.
constexpr size_t kMostCheckedTargets = 8;
// A host that waits for a CPU for more of the time than this cannot be expected to fill any link.
constexpr double kTooBusyToJudge = 0.5;
constexpr size_t kMostPathsForLossNorm = 4;
constexpr double kLeastShareOfOffer = 0.9;

const Cell* cell_if_ok(const auto& pass, const Path& path, uint16_t step) {
  const auto found = pass.find({path, step});
  return found != pass.end() && found->second->ok() ? found->second : nullptr;
}

}  // namespace

References::Pass References::measure(std::span<const Batch> batches) const {
  const size_t first = cells_.all.size();
  retests_.run(batches, Purpose::kReference);
  Pass pass;
  for (size_t index = first; index < cells_.all.size(); ++index) {
    const Cell& cell = cells_.all[index];
    pass[{cell.path, cell.step}] = &cell;
  }
  return pass;
}

References::Pass References::measure_apart(std::vector<Path> paths) const {
  return measure(pack(std::move(paths), fleet_, retests_.parallel, true));
}

void References::check_loss_norms() {
  struct Tally {
    size_t lossy = 0;
    std::vector<Path> best;
  };
  const auto may_be_lossy = [](const auto& entry) { return entry.second.worst.resent > kLossFloor; };
  if (std::ranges::none_of(yardstick_.norms(), may_be_lossy)) return;
  std::map<Series, Tally> tallies;
  for (const Cell& cell : cells_.all) {
    if (!cell.ok() || !cell.compare_bandwidth || cells_.is_retest(cell)) continue;
    Tally& tally = tallies[Series::of(cell, fleet_)];
    tally.lossy += cell.resent_many && cell.resent > kLossFloor ? 1 : 0;
    if (tally.best.size() < kMostPathsForLossNorm && cell.resent <= yardstick_.usual_for(cell).resent)
      tally.best.push_back(cell.path);
  }
  for (const auto& [series, tally] : tallies) {
    const Norm& norm = yardstick_.norms().at(series);
    if (series.local || norm.overloads_on_purpose || 3 * tally.lossy < norm.cells) continue;
    std::vector<float> shares;
    for (unsigned count = 0; count < retests_.passes; ++count) {
      for (const auto& [key, cell] : measure_apart(tally.best)) {
        if (cell->ok() && cell->step == series.step && !std::isnan(cell->resent)) shares.push_back(cell->resent);
      }
    }
    // One lossy measurement may be an accident.
    if (std::ranges::count_if(shares, [](float share) { return share > kLossFloor; }) < 2) continue;
    yardstick_.set_usual_loss(series, std::reduce(shares.begin(), shares.end()) / static_cast<float>(shares.size()));
  }
}

void References::raise_norms() {
  // Each leading cell of the scan, with the worst that its path has shown so far.
  std::vector<std::pair<const Cell*, Figures>> leaders;
  for (const Cell* cell : yardstick_.leaders_among(cells_)) leaders.emplace_back(cell, Figures::of(*cell));

  for (unsigned count = 0; count < retests_.passes && !leaders.empty(); ++count) {
    std::set<Path> paths;
    std::set<uint32_t> contended;
    for (const auto& [cell, figures] : leaders) {
      paths.insert(cell->path);
      if (cells_.batches[cell->batch].together) contended.insert(cell->batch);
    }
    const Pass pass =
        contended.empty() ? measure_apart({paths.begin(), paths.end()}) : measure(cells_.repeat_of(contended));
    std::vector<std::pair<const Cell*, Figures>> still_ahead;
    for (const auto& [cell, figures] : leaders) {
      const Cell* again = cell_if_ok(pass, cell->path, cell->step);
      if (again == nullptr) continue;
      const Figures worst = figures.or_worse(Figures::of(*again));
      if (yardstick_.is_far_ahead(*cell, worst)) still_ahead.emplace_back(cell, worst);
    }
    leaders = std::move(still_ahead);
  }
  for (const auto& [cell, figures] : leaders) yardstick_.raise_norm(*cell, figures);
}

void References::check_targets(Verdicts& verdicts) const {
  std::map<std::pair<uint8_t, Rank>, std::vector<const Cell*>> senders_of;
  for (const Cell& cell : cells_.all) {
    if (cell.ok() && cell.step == 0 && !cells_.is_retest(cell) && !fleet_.are_local(cell.path.from, cell.path.to))
      senders_of[{cell.path.rail, cell.path.to}].push_back(&cell);
  }
  std::map<uint8_t, size_t> checked;
  for (auto& [target, senders] : senders_of) {
    std::ranges::stable_sort(senders, std::greater(), &Cell::bytes_per_s);
    const Path path = senders.front()->path;
    const auto other =
        std::ranges::find_if(senders, [&](const Cell* cell) { return !fleet_.are_local(cell->path.from, path.from); });
    if (other == senders.end() || ++checked[path.rail] > kMostCheckedTargets) continue;
    if (std::optional<Suspect> suspect = check_target(path, {path.from, (*other)->path.from, path.rail}))
      verdicts.by_rail.push_back(std::move(*suspect));
  }
}

// The two senders swap roles in each pass, so that the target must fall short with both.
std::optional<Suspect> References::check_target(Path to_target, Path between_senders) const {
  Yardstick senders = yardstick_;
  std::vector<const Cell*> faulty;
  for (unsigned count = 0; count <= retests_.passes; ++count) {
    const Pass pass = measure_apart({to_target, between_senders});
    for (const auto& [key, cell] : pass) {
      const Cell* control = cell_if_ok(pass, between_senders, cell->step);
      if (cell->path != to_target || !cell->ok() || control == nullptr || control->note != 0) continue;
      senders.set_norm(*control);
      if (faulty.size() == count && senders.fault_of(*cell)) faulty.push_back(cell);
    }
    if (faulty.size() == count) return std::nullopt;
    between_senders = between_senders.reversed();
    to_target.from = between_senders.from;
  }
  // The norm that is left is the last pass's.
  return Describer(fleet_, cells_, senders)
      .describe({to_target.to}, {faulty.back()},
                fmt::format("from each of two senders alone, in {0} of {0} tests", faulty.size()));
}

void References::check_line_rates(const LoadShape& load, bool many_to_one, Verdicts& verdicts) const {
  std::set<uint8_t> explained;
  std::map<std::pair<uint32_t, uint16_t>, double> totals;
  if (many_to_one) {
    for (const Cell& cell : cells_.all) totals[{cell.batch, cell.step}] += cell.ok() ? cell.bytes_per_s : 0;
    for (const Suspect& suspect : verdicts.by_rail) explained.insert(suspect.rail);
  }
  for (const auto& [series, norm] : yardstick_.norms()) {
    const Cell& fastest = cells_.all[norm.fastest_cell];
    const double carried = many_to_one ? totals[{fastest.batch, fastest.step}] : norm.usual.bytes_per_s;
    const double least = least_bandwidth(fastest, fleet_, load);
    const double offered = double{norm.target_ops_per_s} * norm.size;
    const bool is_slow = least - carried > yardstick_.tolerance().bandwidth_floor;
    const bool is_saturated =
        !norm.overloads_on_purpose && fastest.has(Flag::kSaturated) && carried < kLeastShareOfOffer * offered;
    if (!(is_slow || is_saturated) || !explained.insert(series.rail).second) continue;
    verdicts.slow_rails.push_back({series.rail, is_slow ? confirm_slowness(fastest, least) : SlowRail::Kind::kSaturated,
                                   carried, line_rate_of(fastest.path, fleet_), offered});
  }
}

SlowRail::Kind References::confirm_slowness(const Cell& fastest, double least) const {
  bool always_starved = fastest.cpu_wait() > kTooBusyToJudge;
  for (unsigned count = 0; count < retests_.passes; ++count) {
    const Cell* alone = cell_if_ok(measure_apart({fastest.path}), fastest.path, fastest.step);
    if (alone == nullptr) continue;
    if (alone->bytes_per_s >= least) return SlowRail::Kind::kOnlyInScan;
    always_starved &= alone->cpu_wait() > kTooBusyToJudge;
  }
  return always_starved ? SlowRail::Kind::kHostsBusy : SlowRail::Kind::kLasting;
}

}  // namespace rackgauge::mesh
