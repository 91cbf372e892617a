#include "stats/histogram.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>
#include <random>

#include "stats/distribution.h"
#include "support/distributions.h"
#include "support/errors.h"
#include "support/generators.h"

namespace rackgauge {
namespace {

using Samples = std::vector<uint64_t>;

// Spread over every order of magnitude up to an hour.
Samples some_samples() {
  const auto sample = rc::gen::mapcat(rc::gen::inRange(1, 42), [](int bits) {
    return rc::gen::resize(rc::kNominalSize, rc::gen::inRange<uint64_t>(0, uint64_t{1} << bits));
  });
  return *rc::gen::nonEmpty(rc::gen::container<Samples>(rc::gen::resize(rc::kNominalSize, sample)));
}

Distribution distribution_of(const Samples& samples) {
  Histogram histogram;
  for (const uint64_t sample : samples) histogram.record(sample);
  return histogram.take();
}

RC_GTEST_PROP(Histogram, PercentilesAreAtMostATenthOfAPercentAboveTheRawSample, ()) {
  Samples samples = some_samples();
  const Distribution distribution = distribution_of(samples);
  std::ranges::sort(samples);
  for (const uint64_t per_mille : {1, 250, 500, 900, 990, 999, 1000}) {
    const uint64_t exact = samples[(samples.size() * per_mille + 999) / 1000 - 1];
    const uint64_t reported = distribution.percentile(static_cast<double>(per_mille) / 10);
    RC_ASSERT(reported >= exact);
    RC_ASSERT(reported <= exact + exact / 1000);
  }
  RC_ASSERT(distribution.min() == samples.front());
  RC_ASSERT(distribution.max() == samples.back());
  RC_ASSERT(distribution.mean() ==
            std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size()));
}

RC_GTEST_PROP(Histogram, MergingEqualsPooling, ()) {
  Samples samples = some_samples();
  const Samples others = some_samples();
  Distribution merged = distribution_of(samples);
  merged.merge(distribution_of(others));
  samples.insert(samples.end(), others.begin(), others.end());
  const Distribution pooled = distribution_of(samples);
  RC_ASSERT(std::ranges::equal(merged.packed_counts().bytes(), pooled.packed_counts().bytes()));
  RC_ASSERT(*summarise(merged) == *summarise(pooled));
}

// The runs lie around powers of two, where buckets widen, and from below zero to beyond the range.
RC_GTEST_PROP(Histogram, RecordingSortedTimesEqualsRecordingEachAlone, ()) {
  std::mt19937_64 random(any_from(0, 1'000'000));
  const auto below_power_of_two = [&](uint64_t bits) { return static_cast<Nanos>(random() % (uint64_t{1} << bits)); };
  Histogram together;
  Histogram alone;
  const Nanos end = below_power_of_two(any_from(0, 61));
  const uint64_t bits = any_from(0, 43);
  for (int run = 0; run < 100; ++run) {
    const uint64_t spread = random() % (bits + 2);
    const Nanos middle = end - (Nanos{1} << bits) - (run % 2) * below_power_of_two(bits);
    std::vector<Nanos> starts(1 + below_power_of_two(random() % 10));
    for (Nanos& start : starts) start = middle + below_power_of_two(spread) - below_power_of_two(spread);
    std::ranges::sort(starts);
    together.record_since(SortedTimes(starts), end);
    for (const Nanos start : starts) alone.record(std::max<Nanos>(end - start, 0));
  }
  RC_ASSERT(are_identical(together.take(), alone.take()));
}

TEST(Histogram, RanksDoNotSlipOnDecimalPercentages) {
  Histogram histogram;
  histogram.record(1, 99'900);
  histogram.record(2, 90);
  histogram.record(3, 9);
  histogram.record(4);
  EXPECT_THAT(*summarise(histogram.take()), ElementsAre(1, 1.00111, 1, 1, 1, 1, 2, 3, 4));
}

TEST(Histogram, CountsAndSumsGoBeyond64BitProducts) {
  Histogram histogram;
  histogram.record(1000, 3ULL << 40);
  histogram.record(kHour, 1ULL << 40);
  const Distribution distribution = histogram.take();
  EXPECT_EQ(distribution.count(), 1ULL << 42);
  EXPECT_EQ(distribution.mean(), 900'000'000'750);
  EXPECT_EQ(distribution.percentile(75), 1000);
  EXPECT_EQ(distribution.percentile(76), kHour);
}

TEST(Histogram, TheMaximumIsExactBeyondTheRange) {
  const Distribution distribution = distribution_of({5, 3 * kDay});
  EXPECT_EQ(distribution.max(), 3 * kDay);
  EXPECT_EQ(distribution.percentile(99), 3 * kDay);
}

TEST(Histogram, IsEmptyAfterTaking) {
  Histogram histogram;
  histogram.record(1'000'000);
  histogram.take();
  EXPECT_FALSE(summarise(histogram.take()));
  histogram.record(7);
  histogram.record(2'000'000);
  EXPECT_EQ(histogram.take().percentile(75), 2'000'000);
}

// ZigZag doubles a count, and writes a run of n empty buckets as 2n - 1.
TEST(PackedCounts, FollowHdrHistogramsEncoding) {
  PackedCounts counts;
  counts.append({.index = 3, .count = 1});
  counts.append({.index = 4, .count = 300});
  EXPECT_THAT(std::vector(counts.bytes().begin(), counts.bytes().end()), ElementsAre(5, 2, 0xd8, 0x04));
}

TEST(Statistic, KnowsAnyPercentile) {
  Samples samples(1000);
  std::iota(samples.begin(), samples.end(), 1);
  EXPECT_EQ(Statistic::parse("P99.5")->of(distribution_of(samples)), 995);
  EXPECT_EQ(Statistic::parse("median")->of(distribution_of(samples)), 500);
  for (const char* name : {"p", "p101", "p-1", "pnan", "99", "p99x"}) EXPECT_FALSE(Statistic::parse(name)) << name;
}

}  // namespace
}  // namespace rackgauge
