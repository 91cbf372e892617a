#include "stats/distribution.h"

#include <cmath>

#include "base/text.h"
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
    if (!theirs || (ours && ours->index < theirs->index)) {
      merged.append(*std::exchange(ours, our_reader.next()));
    } else {
      if (ours && ours->index == theirs->index) theirs->count += std::exchange(ours, our_reader.next())->count;
      merged.append(*std::exchange(theirs, their_reader.next()));
    }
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

std::optional<Statistic> Statistic::parse(std::string_view name) {
  const std::string lower = to_lower(trim(name));
  if (lower == "min") return Statistic(lower, 0);
  if (lower == "median") return Statistic("p50", 50);
  if (lower == "max") return Statistic(lower, 100);
  if (lower == "mean") return Statistic(lower, std::nullopt);
  if (!lower.starts_with('p')) return std::nullopt;
  const double percent = parse_number<double>(lower.substr(1)).value_or(0);
  if (percent > 0 && percent <= 100) return Statistic(lower, percent);
  return std::nullopt;
}

double Statistic::of(const Distribution& distribution) const {
  if (!percent_) return distribution.mean();
  return static_cast<double>(*percent_ == 0 ? distribution.min() : distribution.percentile(*percent_));
}

std::optional<Summary> summarise(const Distribution& distribution) {
  if (distribution.empty()) return std::nullopt;
  Summary summary{};
  for (size_t i = 0; i < summary.size(); ++i) summary[i] = Statistic::parse(kStatisticNames[i])->of(distribution);
  return summary;
}

}  // namespace rackgauge
