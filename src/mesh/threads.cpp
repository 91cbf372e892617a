#include "mesh/threads.h"

#include "bench/limits.h"
#include "result/link/evidence.h"

namespace rackgauge::mesh {
namespace {

// At the start, in the middle and at the end of the ranks, and mostly neighbours, which share a switch.
std::vector<Path> sample_paths(const Fleet& fleet, uint8_t rail) {
  std::vector<Rank> ranks = fleet.all_ranks();
  std::erase_if(ranks, [&](Rank rank) { return !fleet.rails()[rail].ports[rank]; });
  if (ranks.size() < 2) return {};
  std::set<Path> paths;
  for (const size_t place : {size_t{0}, (ranks.size() - 1) / 2, ranks.size() - 2}) {
    const auto partner = std::find_if(ranks.begin() + static_cast<ptrdiff_t>(place), ranks.end(),
                                      [&](Rank rank) { return !fleet.are_local(ranks[place], rank); });
    if (partner != ranks.end()) paths.insert({ranks[place], *partner, rail});
  }
  return {paths.begin(), paths.end()};
}

// Null if none was measured.
const PathResult* fastest_of(const RetestPass& pass) {
  const PathResult* fastest = nullptr;
  for (const auto& [key, result] : pass) {
    if (result->ok() && (fastest == nullptr || result->bytes_per_s > fastest->bytes_per_s)) fastest = result;
  }
  return fastest;
}

}  // namespace

RailThreads choose_threads(const Fleet& fleet, uint8_t rail, const MeasureWithThreads& measure) {
  const std::vector<Path> paths = sample_paths(fleet, rail);
  const PathResult* best = paths.empty() ? nullptr : fastest_of(measure(paths, 1));
  if (best == nullptr) return {};
  const Path path = best->path;
  const std::optional<LineRate>& line = fleet.rails()[rail].line_rate;
  const auto gains = [&](unsigned threads) {
    const PathResult* const now = fastest_of(measure({path}, threads));
    const bool is_gain = now != nullptr && now->bytes_per_s >= limits::kGainOfMoreThreads * best->bytes_per_s;
    if (is_gain) best = now;
    return is_gain;
  };
  RailThreads threads{.limit = RailThreads::Limit::kLink};
  while (!line || best->bytes_per_s < limits::kGainOfMoreThreads * kLeastLineRateShare * line->payload_bytes_per_s) {
    const unsigned more = 2 * threads.count;
    // Below a known rate, a pause of a host must not pass for the link's limit, so that takes a second try.
    if (more <= limits::kMostAddedThreads && (gains(more) || (line && gains(more)))) {
      threads.count = more;
      continue;
    }
    if (more > std::min<size_t>({fleet.cpus_of(path.from), fleet.cpus_of(path.to), limits::kMostAddedThreads}))
      threads.limit = RailThreads::Limit::kCpus;
    break;
  }
  return threads;
}

}  // namespace rackgauge::mesh
