// Finds an oversubscribed fabric, on which pairs are slow only while others run.
#include <numeric>

#include "mesh/verdict/inquiry.h"

namespace rackgauge::mesh {
namespace {

// Each try runs this many times fewer paths at a time than the last, in as many batches.
constexpr size_t kThinning = 8;
// One path that is slow twice and healthy in between may only be unstable.
constexpr size_t kFewestContendedPaths = 2;
// The rescan gives an uplink half of what it carries, on average, since the paths fall on the uplinks at random.
constexpr double kHeadroom = 2;
// Ranks are named as the ones that suffer only if they are in this share of the slowed paths.
constexpr double kShareOfSlowedPaths = 0.8;

size_t divided_up(size_t count, size_t parts) { return (count + parts - 1) / parts; }

double mean_bandwidth(const ResultList& results) {
  const auto add = [](double sum, const PathResult* result) { return sum + result->bytes_per_s; };
  return std::accumulate(results.begin(), results.end(), 0.0, add) / static_cast<double>(results.size());
}

// The outliers of the batch that had the most. The senders of many-to-one are meant to slow each other.
ResultList most_crowded_batch(const Inquiry& inquiry) {
  std::map<uint32_t, ResultList> batches;
  for (const Outlier& outlier : inquiry.scan.outliers) {
    if (outlier.result->ok()) batches[outlier.result->batch].push_back(outlier.result);
  }
  if (batches.empty()) return {};
  ResultList most =
      std::ranges::max_element(batches, {}, [](const auto& entry) { return entry.second.size(); })->second;
  return most.front()->path.to == most.back()->path.to ? ResultList() : most;
}

// Those of the `slow` results whose paths are healthy and far faster with fewer others, as they were measured then.
ResultList freed_by_thinning(const Inquiry& inquiry, ResultList slow) {
  ResultList freed;
  for (size_t parallel = slow.size(); parallel > 1 && slow.size() > freed.size();) {
    parallel = divided_up(parallel, kThinning);
    std::map<Path, const PathResult*> before;
    std::vector<Path> paths;
    for (const PathResult* result : std::exchange(slow, {})) {
      before[result->path] = result;
      paths.push_back(result->path);
    }
    paths = scattered(std::move(paths));
    paths.resize(std::min(paths.size(), parallel * kThinning));
    const Inquiry::Measured pass = inquiry.measure(pack(paths, inquiry.fleet, parallel, true), Purpose::kReference);
    for (const Path& path : paths) {
      const PathResult* const now = result_if_ok(pass.all, path, before[path]->step);
      if (now == nullptr || !inquiry.detector.is_slowed_by_company(Figures::of(*before[path]), *now)) continue;
      (pass.is_sound(path) ? freed : slow).push_back(now);
    }
  }
  return freed;
}

// Runs the batch, and returns the results of the `freed` paths that it slows again, in either direction.
ResultList slowed_in(const Inquiry& inquiry, const Batch& batch, const ResultList& freed) {
  const Inquiry::Measured pass = inquiry.measure({&batch, 1}, Purpose::kReference);
  ResultList slowed;
  for (const PathResult* alone : freed) {
    for (const Path& path : {alone->path, alone->path.reversed()}) {
      const PathResult* const together = result_if_ok(pass.all, path, alone->step);
      if (together != nullptr && inquiry.detector.is_slowed_by_company(Figures::of(*together), *alone))
        slowed.push_back(together);
    }
  }
  return slowed;
}

// The ranks that suffer, if they are a minority; else all. `slowed` are the paths that the rescan found healthy.
std::vector<Rank> ranks_that_suffer(const Inquiry& inquiry, std::span<const Path> slowed) {
  const RailScan& scan = inquiry.scan;
  std::vector<size_t> counts(inquiry.fleet.size());
  for (const Path& path : slowed) ++counts[path.from], ++counts[path.to];
  const auto suffers = [&](Rank rank) {
    return counts[rank] > 1 &&
           2 * counts[rank] >= std::min(scan.tested[rank][0] + scan.tested[rank][1], kMostRetestedPathsOfARank);
  };
  std::vector<Rank> ranks;
  std::ranges::copy_if(scan.members, std::back_inserter(ranks), suffers);
  const auto theirs =
      std::ranges::count_if(slowed, [&](const Path& path) { return suffers(path.from) || suffers(path.to); });
  const bool are_few = 2 * ranks.size() < scan.members.size() &&
                       static_cast<double>(theirs) >= kShareOfSlowedPaths * static_cast<double>(slowed.size());
  return are_few && !ranks.empty() ? ranks : scan.members;
}

std::vector<std::string> switches_mostly_of(const Inquiry& inquiry, std::span<const Rank> ranks) {
  std::vector<std::string> names;
  if (ranks.size() == inquiry.scan.members.size()) return names;
  for (const Switch* one : inquiry.fleet.uplinks(inquiry.rail)) {
    const size_t among =
        std::ranges::count_if(one->ranks, [&](Rank rank) { return std::ranges::binary_search(ranks, rank); });
    if (2 * among > one->ranks.size()) names.push_back(one->name);
  }
  return names;
}

}  // namespace

void explain_contention(Inquiry& inquiry) {
  const ResultList crowded = most_crowded_batch(inquiry);
  const ResultList freed = freed_by_thinning(inquiry, crowded);
  if (freed.size() < kFewestContendedPaths) return;
  const Batch batch = inquiry.results.repeats({crowded.front()->batch}).front();
  const ResultList again = slowed_in(inquiry, batch, freed);
  if (again.size() < std::max(kFewestContendedPaths, freed.size() / 2)) return;

  // In a round of pairs only half of a switch's hosts send. The fabric's ratio shows when all do.
  const ResultList duplex = slowed_in(inquiry, {both_ways(batch.paths), true, true}, freed);
  Oversubscription found{.device = inquiry.fleet.rails()[inquiry.rail].name,
                         .alone_bytes_per_s = mean_bandwidth(freed),
                         .together_bytes_per_s = mean_bandwidth(duplex.size() >= again.size() ? duplex : again),
                         .rail = inquiry.rail};
  found.ratio = found.alone_bytes_per_s / std::max(found.together_bytes_per_s, 1.0);

  // The contention may hide a slow node, so the slow paths are measured again without it.
  inquiry.retests.parallel =
      std::clamp<size_t>(static_cast<size_t>(static_cast<double>(crowded.size()) / (kHeadroom * found.ratio)), 1,
                         inquiry.retests.parallel);
  std::vector<Path> paths;
  for (const auto& [path, result] : inquiry.gravest_outliers()) paths.push_back(path);
  const Inquiry::Measured rescan = inquiry.measure_apart(paths);
  inquiry.scan.revise([&](const Outlier& outlier) {
    const auto still = rescan.faulty.find(outlier.result->path);
    return still == rescan.faulty.end() ? Outlier() : Outlier{still->second, inquiry.detector.classify(*still->second)};
  });
  std::erase_if(paths, [&](const Path& path) { return rescan.faulty.contains(path); });
  found.ranks = ranks_that_suffer(inquiry, paths);
  found.switches = switches_mostly_of(inquiry, found.ranks);
  inquiry.verdicts.oversubscription.push_back(std::move(found));
}

}  // namespace rackgauge::mesh
