#include "load/schedule.h"

#include <rapidcheck.h>

#include "support/errors.h"
#include "support/generators.h"

namespace rackgauge {
namespace {

constexpr Arrival kPoisson{.kind = Arrival::Kind::kPoisson};

std::vector<Nanos> first_times(const Pacing& pacing, size_t count, unsigned worker = 0, unsigned workers = 1) {
  std::vector<Nanos> times;
  for (Schedule schedule(pacing, worker, workers); times.size() < count; schedule.advance()) {
    times.push_back(schedule.next());
  }
  return times;
}

TEST(Schedule, RoundingDoesNotAddUp) {
  const std::vector<Nanos> times = first_times({.rate = 3e6}, 3'000'001);
  EXPECT_EQ(times[1], 333);
  EXPECT_EQ(times[2], 667);
  EXPECT_EQ(times.back(), kSecond);
}

TEST(Schedule, DoesNotDriftInADay) {
  Schedule schedule({.rate = 7e8}, 0, 1);
  schedule.skip(700'000'000ULL * 86'400 - 700);
  std::array<Nanos, 701> times{};
  schedule.fill(times);
  EXPECT_EQ(times.front(), kDay - 1000);
  EXPECT_EQ(times.back(), kDay);
}

TEST(Schedule, TimesDoNotDependOnHowManyAreTakenAtOnce) {
  EXPECT_TRUE(rc::check([] {
    const Pacing pacing{.rate = std::ldexp(any_from(100, 200) / 150.0, static_cast<int>(any_from(0, 53)) - 20),
                        .arrival = Arrival::parse(*rc::gen::element("constant", "poisson", "burst:5")),
                        .seed = any_from(0, 1000)};
    std::vector<Nanos> times(1000);
    Schedule schedule(pacing, 1, 2);
    for (std::span<Nanos> left = times; !left.empty();) {
      const size_t some = std::min(any_from(0, 300), left.size());
      schedule.fill(left.first(some));
      left = left.subspan(some);
    }
    RC_ASSERT(times == first_times(pacing, times.size(), 1, 2));
    RC_ASSERT(std::ranges::is_sorted(times));
  }));
}

TEST(Schedule, TheSlowestRatesEndAtNever) {
  for (const char* arrival : {"constant", "poisson", "burst:5000"}) {
    std::vector<Nanos> times(20'000);
    Schedule({.rate = 1e-6, .arrival = Arrival::parse(arrival)}, 0, 1).fill(times);
    EXPECT_TRUE(std::ranges::is_sorted(times)) << arrival;
    EXPECT_EQ(times.back(), kNever) << arrival;
  }
}

// A sum of n gaps has a standard deviation of sqrt(n) gaps.
TEST(Schedule, PoissonKeepsItsRateWhenGapsAreSeconds) {
  EXPECT_NEAR(to_seconds(first_times({.rate = 0.5, .arrival = kPoisson}, 40'000).back()), 80'000, 4 * 200 * 2);
}

TEST(Schedule, WorkersTakeTurns) {
  EXPECT_THAT(first_times({.rate = 1e6}, 2, 1, 4), ElementsAre(250, 1250));
  EXPECT_THAT(first_times({.rate = 1e6}, 2, 3, 4), ElementsAre(750, 1750));
}

TEST(Schedule, BurstsKeepTheMeanRate) {
  EXPECT_THAT(first_times({.rate = 1e6, .arrival = Arrival::parse("burst:3")}, 7),
              ElementsAre(0, 0, 0, 3000, 3000, 3000, 6000));
}

// Kolmogorov and Smirnov's test, at a significance of 0.1%.
TEST(Schedule, PoissonGapsAreExponential) {
  constexpr size_t kGaps = 100'000;
  const std::vector<Nanos> times = first_times({.rate = 1000, .arrival = kPoisson, .seed = 7}, kGaps + 1);
  std::vector<double> gaps(kGaps);
  for (size_t index = 0; index < kGaps; ++index) gaps[index] = to_seconds(times[index + 1] - times[index]);
  std::ranges::sort(gaps);
  double distance = 0;
  for (size_t index = 0; index < kGaps; ++index) {
    distance = std::max(distance, std::abs(1 - std::exp(-1000 * gaps[index]) - static_cast<double>(index) / kGaps));
  }
  EXPECT_LT(distance, 1.95 / std::sqrt(kGaps));
}

TEST(Schedule, PoissonKeepsItsRateWhenGapsAreNanoseconds) {
  EXPECT_NEAR(first_times({.rate = 5e8, .arrival = kPoisson}, 1'000'000).back(), 2'000'000, 8000);
}

TEST(Schedule, TheSeedAndTheWorkerFixThePoissonStream) {
  const Pacing pacing{.rate = 1000, .arrival = kPoisson, .seed = 1};
  EXPECT_EQ(first_times(pacing, 10), first_times(pacing, 10));
  EXPECT_NE(first_times(pacing, 10), first_times({.rate = 1000, .arrival = kPoisson, .seed = 2}, 10));
  EXPECT_NE(first_times(pacing, 10, 0, 2), first_times(pacing, 10, 1, 2));
}

TEST(Schedule, EachRateHasAPoissonStreamOfItsOwn) {
  const Nanos slow = first_times({.rate = 1000, .arrival = kPoisson}, 10).back();
  const Nanos fast = first_times({.rate = 2000, .arrival = kPoisson}, 10).back();
  EXPECT_GT(std::abs(slow - 2 * fast), 100);
}

TEST(Schedule, SkippingAgreesWithWalking) {
  const Pacing pacing{.rate = 700, .arrival = Arrival::parse("burst:5")};
  const std::vector<Nanos> times = first_times(pacing, 100);
  Schedule schedule(pacing, 0, 1);
  for (size_t index = 0; index < times.size(); index += 8, schedule.skip(7), schedule.advance())
    EXPECT_EQ(schedule.next(), times[index]);
}

TEST(Pacing, AWindowHoldsWholeBursts) {
  const Pacing pacing{.rate = 500, .arrival = Arrival::parse("burst:400")};
  EXPECT_EQ(pacing.whole_bursts(kSecond), 1600 * kMillisecond);
  EXPECT_EQ(pacing.whole_bursts(2400 * kMillisecond), 2400 * kMillisecond);
  EXPECT_EQ(Pacing{.rate = 0.3}.whole_bursts(kSecond), kSecond);
}

TEST(Schedule, CountingAgreesWithWalking) {
  EXPECT_TRUE(rc::check([] {
    const Pacing pacing{.rate = *rc::gen::inRange(1, 10'000'000) / 7.0,
                        .arrival = Arrival::parse(*rc::gen::element("constant", "poisson", "burst:5"))};
    Schedule schedule(pacing, *rc::gen::inRange(0U, 3U), 3);
    for (int skipped = *rc::gen::inRange(0, 20); skipped > 0; --skipped) schedule.advance();
    const Nanos end = *rc::gen::inRange<Nanos>(0, 10 * kMillisecond);
    const uint64_t counted = schedule.count_before(end);
    uint64_t walked = 0;
    for (; schedule.next() < end; schedule.advance()) ++walked;
    RC_ASSERT(counted == walked);
  }));
}

TEST(Arrival, RefusesWhatItDoesNotKnow) {
  EXPECT_EQ(Arrival::parse("Burst:8").to_string(), "burst:8");
  for (const char* text : {"uniform", "burst", "burst:0", "burst:5G", "poisson:1"}) {
    EXPECT_THAT(usage_error_of([=] { Arrival::parse(text); }), HasSubstr("burst:N")) << text;
  }
}

}  // namespace
}  // namespace rackgauge
