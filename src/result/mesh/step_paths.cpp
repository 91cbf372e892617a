#include "result/mesh/step_paths.h"

#include <map>

#include "stats/median.h"

namespace rackgauge::mesh {
namespace {

constexpr ByFigure<Symptom> kSymptomOfFigure = {
    {Symptom::kBandwidth, Symptom::kLatency, Symptom::kTail, Symptom::kLoss}};

// A file may hold any number, and sums and ratios of figures must not overflow.
float sampled(double figure) { return figure >= 0 && figure < 1e30 ? static_cast<float>(figure) : kUnmeasured; }

ByFigure<float> sampled(const Performance& figures, double resent_share) {
  return {{sampled(figures.bytes_per_s), sampled(figures.p50_ns), sampled(figures.p99_ns), sampled(resent_share)}};
}

PathSample sample_of(const PathRow& row) {
  return {.from = row.from,
          .to = row.to,
          .figures = row.ok() ? sampled(row.figures, row.resent_share) : sampled({}, kUnmeasured),
          .cpu_wait_share = std::fmax(sampled(std::fmax(row.sender.cpu_wait_share, row.receiver.cpu_wait_share)), 0.0F),
          .failed = !row.ok(),
          .retest = row.retest};
}

// Room for this many spares a large step the copy that doubles it while the file is in memory too. The count is the
// file's own word, so it is bounded.
size_t likely_paths_of_a_step(const MeshResult& result) {
  constexpr uint64_t kMostReserved = 1 << 22;
  if (!result.overview || result.overview->steps.empty()) return 0;
  return std::min(result.overview->measurements, kMostReserved) / result.overview->steps.size();
}

double best_sixth_of(const std::vector<PathSample>& paths, PathFigure figure) {
  std::vector<float> values;
  for (const PathSample& path : paths) {
    if (!std::isnan(path.figures[figure])) values.push_back(path.figures[figure]);
  }
  if (values.empty()) return kUnmeasured;
  const auto last = values.begin() + (std::ssize(values) - 1) / 6;
  std::ranges::nth_element(values, last, [&](float one, float other) { return is_worse(figure, other, one); });
  return *last;
}

// Fills in the step's `usual` and `limit`. Returns the limits of the paths within one host, which are compared apart.
ByFigure<double> find_limits(StepPaths& step, const MeshResult& result) {
  const Tolerance tolerance = result.plan.tolerance.value_or(kPlainTolerance);
  const FleetFigures* fleet = result.fleet_figures(step.step);
  const auto local = std::ranges::find_if(result.fleet, [&](const FleetFigures& figures) {
    return figures.local && figures.device == step.step.device && figures.step == step.step.step;
  });
  ByFigure<double> local_limits;
  for (const auto& [name, figure] : kPathFigures) {
    step.usual[figure] = fleet != nullptr ? sampled(fleet->usual, fleet->resent_share)[figure] : kUnmeasured;
    if (std::isnan(step.usual[figure])) step.usual[figure] = best_sixth_of(step.paths, figure);
    const bool was_compared = fleet != nullptr || result.fleet.empty();
    step.limit[figure] = was_compared ? shortfall_limit(tolerance, figure, step.usual[figure]) : kUnmeasured;
    local_limits[figure] = local == result.fleet.end()
                               ? step.limit[figure]
                               : shortfall_limit(tolerance, figure, sampled(local->usual, local->resent_share)[figure]);
  }
  const auto rail = std::ranges::find(result.rails, step.step.device, &TestedRail::device);
  if (fleet != nullptr && !fleet->local && rail != result.rails.end())
    step.limit[PathFigure::kBandwidth] = tolerance.least_bandwidth(step.usual[PathFigure::kBandwidth], rail->line_rate);
  return local_limits;
}

// A row's symptom is the verdict's own word, but it names only the gravest figure. The limits speak for the lesser
// ones, and for a file that has no symptoms.
void mark_shortfalls(StepPaths& step, std::span<const std::optional<Symptom>> symptoms, const MeshResult& result) {
  const ByFigure<double> local_limits = find_limits(step, result);
  // The rule for loss also counts packets, which a row does not give.
  const bool blames_loss = std::ranges::count(result.suspects, Defect::kLoss, &Suspect::defect) > 0;
  for (size_t index = 0; index < step.paths.size(); ++index) {
    PathSample& path = step.paths[index];
    const std::optional<Symptom> symptom = symptoms[index];
    for (const auto& [name, figure] : kPathFigures) {
      const bool may_be_hidden =
          symptom ? *symptom > kSymptomOfFigure[figure] : figure != PathFigure::kLoss || blames_loss;
      const double limit = (path.is_local ? local_limits : step.limit)[figure];
      path.falls_short[figure] = symptom == kSymptomOfFigure[figure] || symptom == Symptom::kMissedLimit ||
                                 (may_be_hidden && is_worse(figure, path.figures[figure], limit));
    }
  }
}

std::vector<PathFigure> telling_figures(const StepPaths& step, const MeshResult& result) {
  const auto suspect = std::ranges::find_if(result.suspects, [&](const Suspect& each) {
    return (each.step == 0 || each.step == step.step.step) && is_on_rail(each, step.step.device);
  });
  std::vector<PathFigure> figures;
  ByFigure<int> urgency;
  for (const auto& named : kPathFigures) {
    const PathFigure figure = named.value;
    bool has_news = false;
    for (const PathSample& path : step.paths) {
      has_news |= figure == PathFigure::kLoss ? path.figures[figure] > 0 : !std::isnan(path.figures[figure]);
      if (path.falls_short[figure]) urgency[figure] = 1;
    }
    if (suspect != result.suspects.end() && suspect->symptom == kSymptomOfFigure[figure]) urgency[figure] = 2;
    if (has_news) figures.push_back(figure);
  }
  std::ranges::stable_sort(figures, std::greater(), [&](PathFigure figure) { return urgency[figure]; });
  return figures;
}

}  // namespace

double shortfall_limit(const Tolerance& tolerance, PathFigure figure, double usual) {
  if (figure == PathFigure::kBandwidth) return tolerance.least_bandwidth(usual);
  if (figure == PathFigure::kLoss) return std::max(kLossRatio * usual, usual + kLossFloor);
  return figure == PathFigure::kP50 ? tolerance.most_p50(usual) : tolerance.most_p99(usual);
}

ScanPaths collect_paths(const MeshResult& result, std::span<const RailStep> steps,
                        const std::set<std::string>& unretested_rails) {
  ScanPaths scan{result.host_names()};
  std::map<std::pair<std::string_view, unsigned>, size_t> places;
  for (const RailStep& step : steps) {
    places.try_emplace({step.device, step.step}, scan.steps.size());
    scan.steps.emplace_back(StepPaths{step}).paths.reserve(likely_paths_of_a_step(result));
  }
  std::vector<std::vector<std::optional<Symptom>>> symptoms(steps.size());
  const auto take = [&](const PathRow& row, bool was_replaced) {
    scan.hosts.resize(std::max<size_t>(scan.hosts.size(), std::max(row.from, row.to) + 1));
    const auto place = places.find({row.device, row.step});
    if (place == places.end() || (unretested_rails.contains(row.device) ? row.retest : was_replaced)) return;
    PathSample& path = scan.steps[place->second].paths.emplace_back(sample_of(row));
    path.is_local = !scan.hosts[row.from].empty() && scan.hosts[row.from] == scan.hosts[row.to];
    symptoms[place->second].push_back(row.symptom);
  };
  result.pairs.for_each([&](const PathRow& row) { take(row, false); });
  if (!unretested_rails.empty()) result.earlier.for_each([&](const PathRow& row) { take(row, true); });
  for (size_t index = 0; index < steps.size(); ++index) {
    mark_shortfalls(scan.steps[index], symptoms[index], result);
    scan.steps[index].figures = telling_figures(scan.steps[index], result);
  }
  return scan;
}

std::vector<double> medians_by_rank(const StepPaths& step, PathFigure figure, size_t ranks, bool of_senders) {
  std::vector<std::vector<double>> values(ranks);
  for (const PathSample& path : step.paths) {
    if (!std::isnan(path.figures[figure])) values[of_senders ? path.from : path.to].push_back(path.figures[figure]);
  }
  std::vector<double> medians;
  medians.reserve(ranks);
  for (std::vector<double>& own : values) medians.push_back(own.empty() ? kUnmeasured : lower_median(std::move(own)));
  return medians;
}

}  // namespace rackgauge::mesh
