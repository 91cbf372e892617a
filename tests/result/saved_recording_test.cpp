#include "result/saved_recording.h"

#include "support/errors.h"

namespace rackgauge {
namespace {

// A letter for each sample: '.', or 'g' after a gap, or 'P' if it starts a period.
std::string breaks_at(const std::vector<Nanos>& times, const std::vector<std::string>& sources = {"load"}) {
  PeriodSplitter splitter;
  std::string letters;
  for (const Nanos time : times) {
    AgentSample sample;
    sample.sources = {{.name = sources[letters.size() % sources.size()]}};
    letters += std::string_view(".gP").at(static_cast<size_t>(splitter.add(sample, time)));
  }
  return letters;
}

TEST(PeriodSplitter, ADayApartIsAnotherPeriodEvenAfterOneSample) {
  EXPECT_EQ(breaks_at({0, kSecond, kDay, kDay + kSecond}), "..P.");
  EXPECT_EQ(breaks_at({0, kDay, kDay + kSecond}), ".P.");
  EXPECT_EQ(breaks_at({kDay, kDay + kSecond, 0, kSecond}), "..P.");
}

TEST(PeriodSplitter, AGapIsLongerThanAMinuteAndTenIntervals) {
  EXPECT_EQ(breaks_at({0, kSecond, 61 * kSecond}), "...");
  EXPECT_EQ(breaks_at({0, kMinute, 11 * kMinute}), "...");
  EXPECT_EQ(breaks_at({0, kSecond, 62 * kSecond}), "..P");
}

TEST(PeriodSplitter, AGapThatIsShortBesideItsPeriodStaysWithinIt) {
  EXPECT_EQ(breaks_at({0, kMinute, 2 * kMinute, 3 * kMinute, 4 * kMinute, 15 * kMinute}), ".....g");
  EXPECT_EQ(breaks_at({0, kMinute, 2 * kMinute, 3 * kMinute, 4 * kMinute, 17 * kMinute}), ".....P");
}

TEST(PeriodSplitter, ALongIntervalIsNoGap) {
  EXPECT_EQ(breaks_at({0, 1, kHour, kHour + 1, 2 * kHour, 2 * kHour + 1}, {"load", "slow"}), "......");
  EXPECT_EQ(breaks_at({0, kDay, 2 * kDay, 3 * kDay}), ".P..");
}

TEST(PeriodSplitter, TheLastPeriodTakesTheRest) {
  std::vector<Nanos> times;
  for (Nanos day = 0; day < 20; ++day) times.insert(times.end(), {day * kDay, day * kDay + kSecond});
  const std::string letters = breaks_at(times);
  EXPECT_EQ(std::ranges::count(letters, 'P'), 15);
  EXPECT_EQ(std::ranges::count(letters, 'g'), 4);
}

}  // namespace
}  // namespace rackgauge
