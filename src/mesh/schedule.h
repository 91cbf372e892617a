// Who sends to whom, and when.
#pragma once

#include <compare>

#include "mesh/fleet.h"

namespace rackgauge::mesh {

// One direction between two ranks, on one rail.
struct Path {
  Path reversed() const { return {to, from, rail}; }
  auto operator<=>(const Path&) const = default;

  Rank from = 0;
  Rank to = 0;
  uint8_t rail = 0;
  RACKGAUGE_FIELDS(from, to, rail)
};

// Paths that are measured at the same time. No rank sends on two of them.
struct Batch {
  std::vector<Path> paths;
  bool together = false;   // They are meant to contend, so each step starts at one signal.
  bool is_duplex = false;  // Each sender also receives.
};

inline constexpr size_t kAllPairsUpTo = 16;
inline constexpr size_t kDefaultRounds = 8;
inline constexpr size_t kAllRounds = kMaxRanks;
inline constexpr size_t kMaxSenders = 128;

struct ScheduleOptions {
  Pattern pattern = Pattern::kPairs;
  std::optional<size_t> rounds;    // On each rail. More than the pattern has is all of them.
  std::optional<size_t> parallel;  // Pairs at a time. Without it, all that share no CPUs.
  Rank target = 0;                 // Of the first round of many-to-one.
  size_t senders = kMaxSenders;    // To the target at a time.
};

// Makes each round when it is asked for. With a map, rounds of pairs are added for the uplinks that the others miss.
class Schedule {
 public:
  Schedule(const Fleet& fleet, const ScheduleOptions& options);

  size_t rounds() const { return rounds_per_rail_ * fleet_.rails().size() + crossings_.size(); }
  // An upper bound on the paths of all rounds.
  uint64_t most_paths() const { return uint64_t{rounds()} * fleet_.size(); }
  std::vector<Batch> round(size_t index) const;

 private:
  // Spread over the whole pattern, so that a few rounds give each rank both near and far partners.
  size_t turn_of(size_t index) const { return index % rounds_per_rail_ * turns_ / rounds_per_rail_; }
  std::vector<Batch> patterned_round(size_t index) const;
  void add_crossings(uint8_t rail);
  std::vector<Batch> pack_both_ways(std::vector<Path> pairs) const;
  std::vector<Batch> pairs(size_t turn, uint8_t rail) const;
  std::vector<Batch> many_to_one(size_t turn, uint8_t rail) const;
  std::vector<Batch> bisection(size_t turn, uint8_t rail) const;

  const Fleet& fleet_;
  ScheduleOptions options_;
  size_t turns_;  // The rounds that the whole pattern has.
  size_t rounds_per_rail_;
  std::vector<std::vector<Path>> crossings_;  // The pairs of each added round.
};

// The pairs, one way and then the other.
std::vector<Path> both_ways(std::vector<Path> pairs);

// Packs paths into batches of at most `most` paths that have no rank in common, or with `spare_cpus` no kernel.
std::vector<Batch> pack(std::vector<Path> paths, const Fleet& fleet, size_t most, bool spare_cpus);

}  // namespace rackgauge::mesh
