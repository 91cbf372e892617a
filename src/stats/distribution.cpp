#include "stats/distribution.h"

#include <cmath>

#include "stats/buckets.h"

namespace rackgauge {
namespace {

// In integers, because 99.9 / 100 * 1000 is a little over 999 in floating point.
uint64_t nearest_rank(double percent, uint64_t count) {
  constexpr uint64_t kPartsPerPercent = 1'000'000'000;
  constexpr uint64_t kWhole = 100 * kPartsPerPercent;
  const auto parts = static_cast<uint64_t>(std::llround(percent * kPartsPerPercent));
  return static_cast<uint64_t>((Uint128{count} * parts + kWhole - 1) / kWhole);
}

}  // namespace

void Distribution::merge(const Distribution& other) {
  if (other.empty()) return;
  if (empty()) {
    *this = other;
    return;
  }
  PackedCounts merged;
  PackedCounts::Reader our_reader(counts_);
  PackedCounts::Reader their_reader(other.counts_);
  std::optional<Bucket> ours = our_reader.next();
  std::optional<Bucket> theirs = their_reader.next();
  while (ours || theirs) {
    const uint32_t index = std::min(ours ? ours->index : buckets::kCount, theirs ? theirs->index : buckets::kCount);
    Bucket sum{.index = index, .count = 0};
    if (ours && ours->index == index) {
      sum.count += ours->count;
      ours = our_reader.next();
    }
    if (theirs && theirs->index == index) {
      sum.count += theirs->count;
      theirs = their_reader.next();
    }
    merged.append(sum);
  }
  counts_ = std::move(merged);
  moments_.add(other.moments_);
}

double Distribution::standard_deviation() const {
  double squares = 0;
  PackedCounts::Reader reader(counts_);
  while (const std::optional<Bucket> bucket = reader.next()) {
    const uint64_t lowest = std::max(bucket->index == 0 ? 0 : buckets::highest_value_in(bucket->index - 1) + 1, min());
    const uint64_t highest = std::min(buckets::highest_value_in(bucket->index), max());
    squares += std::pow(static_cast<double>(lowest + highest) / 2 - mean(), 2) * static_cast<double>(bucket->count);
  }
  return count() < 2 ? 0 : std::sqrt(squares / static_cast<double>(count() - 1));
}

uint64_t Distribution::percentile(double percent) const {
  const uint64_t rank = nearest_rank(percent, count());
  uint64_t seen = 0;
  PackedCounts::Reader reader(counts_);
  while (const std::optional<Bucket> bucket = reader.next()) {
    seen += bucket->count;
    // The last bucket takes everything beyond the range, so only the maximum bounds it.
    if (seen >= rank && bucket->index != buckets::kCount - 1) {
      return std::min(buckets::highest_value_in(bucket->index), max());
    }
  }
  return max();
}

}  // namespace rackgauge
