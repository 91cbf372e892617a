#include "base/time_range.h"

#include "support/errors.h"

namespace rackgauge {
namespace {

// From `date -u -d 2027-01-15 +%s`.
constexpr Nanos kJanuary15 = 1'799'971'200 * kSecond;

constexpr Nanos in_january(int day, int hour, int minute = 0) {
  return kJanuary15 + (day - 15) * kDay + hour * kHour + minute * kMinute;
}

std::pair<Nanos, Nanos> resolved_range(std::string_view from, std::string_view to, TimeSpan samples,
                                       std::optional<Nanos> last = {}) {
  const auto typed = [](std::string_view text) {
    return text.empty() ? std::nullopt : std::optional(TypedTime::parse(text));
  };
  const TimeSpan span = TimeRange{typed(from), typed(to), last}.resolve(samples);
  return {span.first, span.last};
}

TEST(TimeRange, OneMomentInEachForm) {
  for (const char* text : {"1800000000", "@1800000000", " 1.8e9 ", "2027-01-15T08:00:00Z", "2027-01-15 08:00:00 UTC",
                           "2027-1-15t8:00z", "20270115T080000.000Z", "2027-01-15T09:00+01:00", "2027-01-15T09:00+01",
                           "2027-01-15 13:30:00 +0530", "2027-01-14T24:00-08:00"}) {
    EXPECT_EQ(TypedTime::parse(text).unix_time, in_january(15, 8)) << text;
  }
  for (const char* text : {"1800000000.123", "2027-01-15T08:00:00.123Z", "2027-01-15T08:00:00,123000000000Z"})
    EXPECT_EQ(TypedTime::parse(text).unix_time, in_january(15, 8) + 123 * kMillisecond) << text;
}

TEST(TimeRange, WhatIsNoMomentIsRefused) {
  for (const char* text :
       {"",           "yesterday", "-5",         "nan",         "inf",           "1800000000000", "2027-02-29",
        "2027-13-01", "25:00",     "24:01",      "14:60",       "14:5",          "14:05:",        "14:05 CET",
        "14:05+25",   "2:05pm",    "15/01/2027", "2027-01-15T", "2027-01-15T14", "9999-01-01"}) {
    EXPECT_THAT(usage_error_of([&] { TypedTime::parse(text); }), HasSubstr("14:05")) << text;
  }
}

TEST(TimeRange, ADateIsItsWholeDay) {
  EXPECT_EQ(resolved_range("2027-01-15Z", "20270115Z", {}), std::pair(in_january(15, 0), in_january(16, 0) - 1));
}

TEST(TimeRange, ATimeOfDayIsItsLastAmongTheSamples) {
  const TimeSpan samples{in_january(13, 12), in_january(15, 10)};
  EXPECT_EQ(resolved_range("9:00Z", "", samples), std::pair(in_january(15, 9), kNever));
  EXPECT_EQ(resolved_range("", "11:00Z", samples), std::pair(-kNever, in_january(14, 11)));
  EXPECT_EQ(resolved_range("9:50Z", "10:10Z", samples), std::pair(in_january(15, 9, 50), in_january(15, 10, 10)));
  EXPECT_EQ(resolved_range("23:50Z", "0:10Z", samples), std::pair(in_january(14, 23, 50), in_january(15, 0, 10)));
  EXPECT_EQ(resolved_range("1:00+09:00", "", samples).first, in_january(14, 16));
}

TEST(TimeRange, ATimeOfDayThatTheSamplesMissIsTheNearest) {
  const TimeSpan samples{in_january(15, 14), in_january(15, 15)};
  EXPECT_EQ(resolved_range("13:00Z", "", samples).first, in_january(15, 13));
  EXPECT_EQ(resolved_range("16:00Z", "", samples).first, in_january(15, 16));
}

TEST(TimeRange, ADateAtOneEndServesTheOther) {
  const TimeSpan samples{in_january(1, 0), in_january(30, 0)};
  const std::pair expected(in_january(15, 9), in_january(15, 10));
  EXPECT_EQ(resolved_range("2027-01-15T09:00Z", "10:00Z", samples), expected);
  EXPECT_EQ(resolved_range("9:00Z", "2027-01-15T10:00Z", samples), expected);
}

TEST(TimeRange, LastCountsBackFromTheEnd) {
  const TimeSpan samples{in_january(15, 8), in_january(15, 10)};
  EXPECT_EQ(resolved_range("", "", samples, kMinute).first, in_january(15, 9, 59));
  EXPECT_EQ(resolved_range("", "9:00Z", samples, kMinute), std::pair(in_january(15, 8, 59), in_january(15, 9)));
  EXPECT_THAT(usage_error_of([&] { resolved_range("2000", "1000", samples); }), HasSubstr("later than"));
}

}  // namespace
}  // namespace rackgauge
