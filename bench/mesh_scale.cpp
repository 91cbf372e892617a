// Runs the mesh's own schedule, retests and verdicts on a simulated fleet with planted faults.
// Usage: mesh-scale RANKS ROUNDS SEED. Prints one line of JSON.
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "base/units.h"
#include "support/simulated_fleet.h"

namespace rackgauge::mesh {
namespace {

constexpr double kNoise = 0.05;
// Of each kind: nodes, links, and outliers that last only as long as the scan.
constexpr size_t kRanksPerFault = 80;

using Random = std::mt19937_64;

Planted random_fault(std::vector<Rank> ranks, Random& random) {
  const auto between = [&](float lowest, float highest) {
    return std::uniform_real_distribution(lowest, highest)(random);
  };
  const std::array harms = {slowed_to(between(0.1F, 0.7F)), delayed_by(between(2.5F, 10)),
                            losing(between(0.002F, 0.05F)), blocked()};
  return {std::move(ranks), harms[random() % harms.size()], static_cast<Planted::Way>(random() % 3)};
}

// A link that was cut off is a suspect even if it came back, which no other outlier is.
bool is_outage(const Planted& fault) {
  PathResult result;
  fault.harm(result);
  return result.status == PathStatus::kTimeout;
}

// No two share a rank. The links are among those that the schedule has, since nothing can find the others.
std::vector<Planted> plant(const Fleet& fleet, const Schedule& schedule, Random& random) {
  std::vector<Planted> faults;
  std::set<Rank> taken;
  while (faults.size() < 3 * std::max<size_t>(fleet.size() / kRanksPerFault, 1)) {
    const std::vector<Path> paths = schedule.round(random() % schedule.rounds()).front().paths;
    const Path path = paths[random() % paths.size()];
    if (taken.contains(path.from) || taken.contains(path.to)) continue;
    taken.insert({path.from, path.to});
    const size_t kind = faults.size() % 3;
    const std::vector link = {std::min(path.from, path.to), std::max(path.from, path.to)};
    faults.push_back(random_fault(kind == 0 ? std::vector{path.from} : link, random));
    if (kind == 2) faults.back().last_round = schedule.rounds();
  }
  return faults;
}

void simulate(size_t ranks, size_t rounds, uint64_t seed) {
  const Nanos start = monotonic_ns();
  const SurveyPlan plan{.schedule = {.rounds = rounds}};
  Survey survey{.fleet = Fleet(simulated_nodes(ranks), {})};
  Random random(seed);
  const std::vector<Planted> faults = plant(survey.fleet, Schedule(survey.fleet, plan.schedule), random);
  run_survey(plan, simulated_measure(ranks, faults, kNoise, random()), survey);
  const Nanos elapsed = monotonic_ns() - start;

  std::set<std::vector<Rank>> lasting;
  std::set<std::vector<Rank>> flapping;
  for (const Planted& fault : faults) {
    if (fault.last_round > survey.planned_rounds)
      lasting.insert(fault.ranks);
    else if (is_outage(fault))
      flapping.insert(fault.ranks);
  }
  const std::vector<Suspect>& suspects = survey.verdicts.suspects;
  const size_t found = std::ranges::count_if(suspects, [&](const Suspect& one) {
    return (one.defect == Defect::kFlapping ? flapping : lasting).contains(one.ranks);
  });
  const auto is_retest = [](const BatchRecord& batch) { return batch.purpose != Purpose::kScan; };
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print(R"({{"results": {}, "retest_batches": {}, "planted": {}, "found": {}, "false": {}, "unstable": {}, )"
             R"("elapsed_s": {}, "peak_bytes": {}}})"
             "\n",
             survey.results.all.size(), std::ranges::count_if(survey.results.batches, is_retest),
             lasting.size() + flapping.size(), found, suspects.size() - found, survey.verdicts.unstable.size(),
             to_seconds(elapsed), usage.ru_maxrss * 1024);
}

}  // namespace
}  // namespace rackgauge::mesh

int main(int argc, char** argv) try {
  using namespace rackgauge;
  if (argc != 4) throw Error("usage: mesh-scale RANKS ROUNDS SEED");
  mesh::simulate(std::clamp<size_t>(parse_count(argv[1]), 16, mesh::kMaxRanks),
                 std::max<size_t>(parse_count(argv[2]), 1), parse_count(argv[3]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
