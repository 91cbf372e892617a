#include "stats/histogram.h"

namespace rackgauge {
namespace {

// Buckets above this take no memory until they are used, and beside such a time the page fault is nothing.
constexpr Nanos kResidentUpTo = 4 * kMillisecond;

// With no value beyond the buckets' range, the sum of this many fits 64 bits.
constexpr size_t kMostSummed = UINT64_MAX / buckets::kHighestValue;

// How many of the sorted times are at or before `limit`, given that the first is. Unlike std::upper_bound it has no
// branch to mispredict, so several searches overlap.
size_t count_up_to(std::span<const Nanos> times, Nanos limit) {
  size_t last = 0;
  for (size_t left = times.size(); left > 1; left -= left / 2) last += times[last + left / 2] <= limit ? left / 2 : 0;
  return last + 1;
}

// Counts end - start for each start, in buckets that are all 2^shift wide. `counts` is indexed by value >> shift.
[[gnu::always_inline]] inline void count_in_equal_buckets(uint64_t* counts, uint32_t shift,
                                                          std::span<const Nanos> starts, Nanos end) {
  const auto bucket_of = [=](Nanos start) { return static_cast<uint64_t>(end - start) >> shift; };
  const uint64_t highest = bucket_of(starts.front());
  const uint64_t lowest = bucket_of(starts.back());

  // Finding the edge of a bucket costs as much as counting this many values one by one.
  constexpr size_t kValuesPerSearch = 20;
  if ((highest - lowest) * kValuesPerSearch < starts.size()) {
    size_t counted = 0;
    for (uint64_t bucket = highest; bucket > lowest; --bucket) {
      const size_t from_here_up = count_up_to(starts, end - static_cast<Nanos>(bucket << shift));
      counts[bucket] += from_here_up - std::exchange(counted, from_here_up);
    }
    counts[lowest] += starts.size() - counted;
    return;
  }

  // Neighbours often share a bucket, and each increment would wait for the last. So distant values take turns.
  constexpr size_t kParts = 8;
  const size_t length = starts.size() / kParts;
  for (size_t index = 0; index < length; ++index) {
    for (size_t part = 0; part < kParts; ++part) ++counts[bucket_of(starts[part * length + index])];
  }
  for (const Nanos start : starts.subspan(kParts * length)) ++counts[bucket_of(start)];
}

}  // namespace

SortedTimes::SortedTimes(std::span<const Nanos> times) : times_(times) {
  uint64_t sum = 0;
#pragma GCC unroll 4
  for (const Nanos time : times) sum += time;
  wrapped_sum_ = sum;
}

Histogram::Histogram()
    : counts_(Mapping::anonymous(buckets::kCount * sizeof(uint64_t),
                                 buckets::index_of(kResidentUpTo) * sizeof(uint64_t))) {}

void Histogram::record_since(const SortedTimes& starts, Nanos end) {
  std::span<const Nanos> left = starts.times();
  if (left.back() > end || end - left.front() > static_cast<Nanos>(buckets::kHighestValue) || left.size() > kMostSummed)
      [[unlikely]] {
    for (const Nanos start : left) record(std::max<Nanos>(end - start, 0));
    return;
  }
  const Nanos least = end - left.back();
  moments_.add({.sum = left.size() * end - starts.wrapped_sum(),
                .count = left.size(),
                .min = static_cast<uint64_t>(least),
                .max = static_cast<uint64_t>(end - left.front())});

  // From the longest time to the shortest, one width of bucket at a time.
  while (!left.empty()) {
    const uint32_t shift = std::max(buckets::index_of(end - left.front()) >> buckets::kHalfBits, 1U) - 1;
    // A constant shift makes a quicker loop, for the buckets of a load that is keeping up.
    if (shift == 0) return count_in_equal_buckets(counts_.as<uint64_t>(), 0, left, end);
    const Nanos lowest_of_width = Nanos{1} << (shift + buckets::kHalfBits);
    const size_t some = least >= lowest_of_width ? left.size() : count_up_to(left, end - lowest_of_width);
    count_in_equal_buckets(counts_.as<uint64_t>() + (shift << buckets::kHalfBits), shift, left.first(some), end);
    left = left.subspan(some);
  }
}

void Histogram::add(const Histogram& other) {
  if (other.moments_.count == 0) return;
  const size_t last = buckets::index_of(other.moments_.max);
  for (size_t index = buckets::index_of(other.moments_.min); index <= last; ++index) {
    counts_.as<uint64_t>()[index] += other.counts_.as<uint64_t>()[index];
  }
  moments_.add(other.moments_);
}

Distribution Histogram::take() {
  const Moments moments = std::exchange(moments_, {});
  if (moments.count == 0) return {};
  auto* counts = counts_.as<uint64_t>();
  PackedCounts packed;
  const uint32_t last = buckets::index_of(moments.max);
  for (uint32_t index = buckets::index_of(moments.min); index <= last; ++index) {
    if (counts[index] != 0) packed.append({.index = index, .count = std::exchange(counts[index], 0)});
  }
  return {moments, std::move(packed)};
}

}  // namespace rackgauge
