#include "stats/histogram.h"

namespace rackgauge {
namespace {

// Buckets above this take no memory until they are used, and beside such a time the page fault is nothing.
constexpr Nanos kResidentUpTo = 4 * kMillisecond;

}  // namespace

Histogram::Histogram()
    : counts_(Mapping::anonymous(buckets::kCount * sizeof(uint64_t),
                                 buckets::index_of(kResidentUpTo) * sizeof(uint64_t))) {}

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
