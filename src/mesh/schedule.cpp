#include "mesh/schedule.h"

namespace rackgauge::mesh {
namespace {

size_t turn_count(Pattern pattern, size_t ranks) {
  if (pattern == Pattern::kManyToOne) return ranks;
  return pattern == Pattern::kBisection ? (ranks + 1) / 2 : ranks - 1 + ranks % 2;
}

size_t default_rounds(Pattern pattern, size_t ranks) {
  if (pattern == Pattern::kManyToOne) return 1;
  return ranks <= kAllPairsUpTo ? kAllRounds : kDefaultRounds;
}

std::vector<Path> reversed(std::vector<Path> paths) {
  for (Path& path : paths) path = path.reversed();
  return paths;
}

}  // namespace

Schedule::Schedule(const Fleet& fleet, const ScheduleOptions& options)
    : fleet_(fleet),
      options_(options),
      turns_(turn_count(options.pattern, fleet.size())),
      rounds_per_rail_(std::min(turns_, options.rounds.value_or(default_rounds(options.pattern, fleet.size())))) {
  if (options.pattern != Pattern::kPairs || rounds_per_rail_ == turns_) return;
  for (size_t rail = 0; rail < fleet.rails().size(); ++rail) add_crossings(rail);
}

void Schedule::add_crossings(uint8_t rail) {
  std::vector<const Switch*> missed = fleet_.uplinks(rail);
  const auto is_up = [&](Rank rank) { return fleet_.rails()[rail].ports[rank].has_value(); };
  const auto is_below = [](const Switch* one, Rank rank) { return std::ranges::binary_search(one->ranks, rank); };
  std::vector<Rank> partners(fleet_.size());
  for (size_t index = 0; index < rounds_per_rail_ && !missed.empty(); ++index) {
    partners = fleet_.all_ranks();
    for (const Batch& batch : pairs(turn_of(index), rail)) {
      for (const Path& path : batch.paths) {
        if (is_up(path.from) && is_up(path.to)) partners[path.from] = path.to;
      }
    }
    std::erase_if(missed, [&](const Switch* one) {
      return std::ranges::any_of(one->ranks, [&](Rank rank) { return !is_below(one, partners[rank]); });
    });
  }
  std::set<Path> added;
  std::vector<Rank> outside = fleet_.all_ranks();
  std::erase_if(outside, std::not_fn(is_up));
  for (const Switch* one : missed) {
    const auto near = std::ranges::find_if(one->ranks, is_up);
    if (near == one->ranks.end()) continue;
    // The next rank outside, so that few of these pairs share one.
    std::ranges::rotate(outside, std::ranges::find(outside, *near));
    const auto far = std::ranges::find_if(outside, [&](Rank rank) { return !is_below(one, rank); });
    if (far != outside.end()) added.insert({std::min(*near, *far), std::max(*near, *far), rail});
  }
  if (!added.empty()) crossings_.emplace_back(added.begin(), added.end());
}

std::vector<Batch> Schedule::round(size_t index) const {
  const size_t patterned = rounds() - crossings_.size();
  return index < patterned ? patterned_round(index) : pack_both_ways(crossings_[index - patterned]);
}

std::vector<Batch> Schedule::pack_both_ways(std::vector<Path> pairs) const {
  return pack(both_ways(std::move(pairs)), fleet_, options_.parallel.value_or(kMaxRanks), !options_.parallel);
}

std::vector<Batch> Schedule::patterned_round(size_t index) const {
  const auto rail = static_cast<uint8_t>(index / rounds_per_rail_);
  const size_t turn = turn_of(index);
  if (options_.pattern == Pattern::kManyToOne) return many_to_one(turn, rail);
  return options_.pattern == Pattern::kBisection ? bisection(turn, rail) : pairs(turn, rail);
}

// The circle method: an odd number of ranks stand in a circle, and those equally far from `turn` meet. Rank `turn`
// itself meets the one in the middle, if there is one.
std::vector<Batch> Schedule::pairs(size_t turn, uint8_t rail) const {
  std::vector<Path> paths;
  const auto meet = [&](size_t one, size_t other) {
    paths.push_back({static_cast<Rank>(one), static_cast<Rank>(other), rail});
  };
  for (size_t distance = 1; distance <= turns_ / 2; ++distance)
    meet((turn + distance) % turns_, (turn + turns_ - distance) % turns_);
  if (turns_ < fleet_.size()) {
    meet(turn, turns_);
  } else if (rounds_per_rail_ == 1) {
    meet(turn, turn + 1);  // No other round would cover it.
  }
  return pack_both_ways(std::move(paths));
}

std::vector<Batch> Schedule::many_to_one(size_t turn, uint8_t rail) const {
  const size_t senders = fleet_.size() - 1;
  const auto target = static_cast<Rank>((options_.target + turn) % fleet_.size());
  // Groups of even size, so that their shares can be compared.
  std::vector<Batch> groups((senders + options_.senders - 1) / options_.senders, Batch{.together = true});
  for (size_t index = 0; index < senders; ++index) {
    const auto sender = static_cast<Rank>(index < target ? index : index + 1);
    groups[index * groups.size() / senders].paths.push_back({sender, target, rail});
  }
  return groups;
}

// The lower half of the ranks sends to the upper, and then the upper to the lower.
std::vector<Batch> Schedule::bisection(size_t turn, uint8_t rail) const {
  const size_t lower = fleet_.size() / 2;
  std::vector<Path> paths(lower);
  for (size_t rank = 0; rank < lower; ++rank)
    paths[rank] = {static_cast<Rank>(rank), static_cast<Rank>(lower + (rank + turn) % turns_), rail};
  return {{paths, true}, {reversed(paths), true}};
}

std::vector<Path> both_ways(std::vector<Path> pairs) {
  std::ranges::copy(reversed(pairs), std::back_inserter(pairs));
  return pairs;
}

std::vector<Batch> pack(std::vector<Path> paths, const Fleet& fleet, size_t most, bool spare_cpus) {
  std::vector<Batch> batches;
  std::vector<size_t> taken_by(fleet.size());  // The number of the latest batch that has it.
  const auto slot_of = [&](Rank rank) -> size_t& { return taken_by[spare_cpus ? fleet.kernel_id(rank) : rank]; };
  while (!paths.empty()) {
    std::vector<Path>& batch = batches.emplace_back().paths;
    std::vector<Path> rest;
    for (const Path& path : paths) {
      const bool fits = batch.size() < most && slot_of(path.from) < batches.size() && slot_of(path.to) < batches.size();
      if (fits) slot_of(path.from) = slot_of(path.to) = batches.size();
      (fits ? batch : rest).push_back(path);
    }
    paths = std::move(rest);
  }
  return batches;
}

}  // namespace rackgauge::mesh
