#pragma once

#include <cstdint>
#include <utility>

#include "stats/moments.h"
#include "stats/packed_counts.h"

namespace rackgauge {

// A finished histogram in compact form: to be read, merged and stored.
class Distribution {
 public:
  Distribution() = default;
  Distribution(const Moments& moments, PackedCounts counts) : moments_(moments), counts_(std::move(counts)) {}

  // Becomes the distribution of both sets of samples pooled.
  void merge(const Distribution& other);

  uint64_t count() const { return moments_.count; }
  bool empty() const { return count() == 0; }
  const Moments& moments() const { return moments_; }
  const PackedCounts& packed_counts() const { return counts_; }

  // The rest need at least one sample. These three are exact.
  uint64_t min() const { return moments_.min; }
  uint64_t max() const { return moments_.max; }
  double mean() const { return static_cast<double>(moments_.sum) / static_cast<double>(moments_.count); }

  // The top of the bucket that holds the nearest-rank sample, or max() if that is lower: never below
  // the sample, and at most 0.1% above it.
  uint64_t percentile(double percent) const;
  // Of a sample, from the middles of the buckets.
  double standard_deviation() const;

 private:
  Moments moments_;
  PackedCounts counts_;
};

}  // namespace rackgauge
