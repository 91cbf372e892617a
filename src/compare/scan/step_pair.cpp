#include "compare/scan/step_pair.h"

#include <numbers>

#include "stats/median.h"

namespace rackgauge::compare {
namespace {

std::pair<uint32_t, uint32_t> ends_of(const mesh::PathSample& path) { return {path.from, path.to}; }

}  // namespace

void PathValues::add(const mesh::PathSample& path, mesh::PathFigure figure) {
  const double value = path.failed && figure == mesh::PathFigure::kBandwidth ? 0 : path.figures[figure];
  if (std::isnan(value)) return;
  values.push_back(value);
  cpu_waits.push_back(path.cpu_wait_share);
}

bool PathValues::are_starved() const {
  constexpr double kStarvedShare = 0.2;
  return !cpu_waits.empty() && lower_median(cpu_waits) > kStarvedShare;
}

StepPair::StepPair(mesh::StepPaths& old_step, mesh::StepPaths& new_step) : before(old_step), after(new_step) {
  for (std::vector<mesh::PathSample>* paths : {&old_step.paths, &new_step.paths}) {
    if (!std::ranges::all_of(*paths, &mesh::PathSample::is_local))
      std::erase_if(*paths, [](const mesh::PathSample& path) { return path.is_local; });
    std::ranges::stable_sort(*paths, {}, ends_of);
  }
  for (const mesh::PathSample& path : after.paths) {
    const auto twins = std::ranges::equal_range(before.paths, ends_of(path), {}, ends_of);
    if (twins.empty()) continue;
    if (!links.empty() && links.back().before == &twins.back()) links.pop_back();
    links.push_back({&twins.back(), &path});
  }
}

const StepPair::Link* StepPair::find_link(uint32_t from, uint32_t to) const {
  const auto ends = [](const Link& link) { return ends_of(*link.after); };
  const auto found = std::ranges::lower_bound(links, std::pair(from, to), {}, ends);
  return found != links.end() && ends(*found) == std::pair(from, to) ? &*found : nullptr;
}

double StepPair::deviation(mesh::PathFigure figure) const {
  constexpr size_t kEnoughLinks = 12;
  // A few paths may agree by chance. This is 5% for nine, and 2% for a rack of eight.
  constexpr double kLeastOfOnePath = 0.15;
  std::vector<double> values = values_of(before, figure).values;
  if (values.empty()) return kLeastOfOnePath;
  const double root = std::sqrt(static_cast<double>(values.size()));
  double deviation = log_deviation(figure, std::move(values));
  // The old paths also differ in their length and by any old fault, which the change of each path leaves out.
  std::vector<double> changes;
  for (const Link& link : links) {
    const double harm = log_harm(figure, link.before->figures[figure], link.after->figures[figure]);
    if (!std::isnan(harm)) changes.push_back(harm);
  }
  if (changes.size() >= kEnoughLinks)
    deviation = std::min(deviation, robust_deviation(std::move(changes)) / std::numbers::sqrt2);
  return std::max(deviation * (1 + 1 / root), kLeastOfOnePath / root);
}

PathValues values_of(const mesh::StepPaths& step, mesh::PathFigure figure) {
  PathValues all;
  for (const mesh::PathSample& path : step.paths) {
    if (!path.failed) all.add(path, figure);
  }
  return all;
}

double log_deviation(mesh::PathFigure figure, std::vector<double> values) {
  for (double& value : values) value = log_harm(figure, 1, value);
  return robust_deviation(std::move(values));
}

double excused_by_waits(mesh::PathFigure figure, const PathValues& before, const PathValues& after) {
  // Each end waits by itself, and a time also grows by the queue that builds meanwhile.
  constexpr double kEnds = 2;
  constexpr double kMostWait = 0.9;
  if (before.cpu_waits.empty() || after.cpu_waits.empty()) return 0;
  const auto running = [](const PathValues& paths) { return 1 - std::fmin(lower_median(paths.cpu_waits), kMostWait); };
  const double lost = std::max(std::log(running(before) / running(after)), 0.0);
  return figure == mesh::PathFigure::kBandwidth ? std::min(kEnds * lost, std::log(4)) : 2 * kEnds * lost;
}

}  // namespace rackgauge::compare
