#include "mesh/verdict/inquiry.h"

#include "base/mix.h"

namespace rackgauge::mesh {
namespace {

// Where ranks share CPUs, whatever else runs there slows every pair. A healthy pair, the control, shows by how much.
std::optional<Path> control_beside(Inquiry& inquiry, std::span<const Path> paths) {
  const std::vector<Rank>& good = inquiry.known_good;
  if (!inquiry.fleet.shares_cpus() || good.size() < 2) return std::nullopt;
  for (size_t tries = 0; tries < good.size(); ++tries) {
    const size_t next = inquiry.next_control++;
    const Path path{good[next % good.size()], good[(next + 1) % good.size()], inquiry.rail};
    if (!inquiry.scan.bad_partners(path.from).contains(path.to) && std::ranges::count(paths, path) == 0) return path;
  }
  return std::nullopt;
}

// If the run has ended, the retests that it completed decide the state of their paths.
void take_last_retests(Inquiry& inquiry) {
  std::map<std::pair<Path, uint16_t>, const PathResult*> last;
  for (const PathResult& result : inquiry.results.all) {
    if (inquiry.results.purpose(result) == Purpose::kRetest) last[{result.path, result.step}] = &result;
  }
  inquiry.scan.revise([&](const Outlier& outlier) {
    const auto found = last.find({outlier.result->path, outlier.result->step});
    return found == last.end() ? outlier : Outlier{found->second, inquiry.detector.classify(*found->second)};
  });
}

}  // namespace

std::vector<Path> scattered(std::vector<Path> paths) {
  std::ranges::sort(paths, {}, [](const Path& path) { return mix(uint64_t{path.from} << 16 | path.to); });
  return paths;
}

RetestPass Retests::measure(const ResultLog& results, std::span<const Batch> batches, Purpose purpose) const {
  const size_t first = results.all.size();
  run(batches, purpose);
  RetestPass pass;
  for (size_t index = first; index < results.all.size(); ++index) {
    const PathResult& result = results.all[index];
    pass[{result.path, result.step}] = &result;
  }
  return pass;
}

const PathResult* result_if_ok(const RetestPass& pass, const Path& path, uint16_t step) {
  const auto found = pass.find({path, step});
  return found != pass.end() && found->second->ok() ? found->second : nullptr;
}

Inquiry::Measured Inquiry::measure(std::span<const Batch> batches, Purpose purpose, std::optional<Path> control) const {
  Measured measured{.all = retests.measure(results, batches, purpose)};
  for (const auto& [key, result] : measured.all) {
    const PathResult* const controlled = control ? result_if_ok(measured.all, *control, result->step) : nullptr;
    if (result->path == control || !detector.classify(*result, controlled)) continue;
    const PathResult*& gravest = measured.faulty.try_emplace(result->path, result).first->second;
    if (detector.classify(*result) > detector.classify(*gravest)) gravest = result;
  }
  return measured;
}

Inquiry::Measured Inquiry::measure_apart(std::vector<Path> paths) {
  const std::optional<Path> control = control_beside(*this, paths);
  if (control) paths.push_back(*control);
  if (paths.size() > retests.parallel) paths = scattered(std::move(paths));
  return measure(pack(std::move(paths), fleet, retests.parallel, true), Purpose::kRetest, control);
}

std::map<Path, const PathResult*> Inquiry::gravest_outliers() const {
  std::vector<Outlier> outliers;
  std::ranges::copy_if(scan.outliers, std::back_inserter(outliers),
                       [&](const Outlier& outlier) { return !is_explained(outlier.result->path); });
  std::ranges::stable_sort(outliers, std::greater(), &Outlier::fault);
  std::vector<size_t> taken(fleet.size());
  std::map<Path, const PathResult*> paths;
  for (const Outlier& outlier : outliers) {
    const Path& path = outlier.result->path;
    if (std::max(taken[path.from], taken[path.to]) >= kMostRetestedPathsOfARank) continue;
    for (const Rank rank : {path.from, path.to}) ++taken[rank];
    paths.emplace(path, outlier.result);
  }
  return paths;
}

void localize_faults(const Fleet& fleet, const ResultLog& results, const OutlierDetector& detector,
                     const Retests& retests, Verdicts& verdicts) {
  for (RailScan& scan : tally_scan(fleet, results, detector, verdicts.by_rail)) {
    if (scan.outliers.empty()) continue;
    const uint8_t rail = scan.outliers.front().result->path.rail;
    Inquiry inquiry{fleet, results, detector, retests, verdicts, rail, std::move(scan)};
    if (inquiry.can_measure()) {
      explain_contention(inquiry);
    } else {
      take_last_retests(inquiry);
    }
    if (!explain_cuts(inquiry)) continue;
    explain_nodes(inquiry);
    explain_links(inquiry);
  }
}

}  // namespace rackgauge::mesh
