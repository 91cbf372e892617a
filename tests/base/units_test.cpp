#include "base/units.h"

#include "support/errors.h"

namespace rackgauge {
namespace {

TEST(Units, SizesArePowersOf1024InAnyLetterCase) {
  EXPECT_EQ(parse_size("64"), 64);
  for (const char* text : {"4K", "4k", "4KiB", "4kib", "4KB", " 4 K ", "4096B"})
    EXPECT_EQ(parse_size(text), 4096) << text;
  EXPECT_EQ(parse_size("1.5M"), 1'572'864);
}

TEST(Units, RatesArePowersOf1000AndMayBeFractions) {
  EXPECT_EQ(parse_rate("50k"), 50'000);
  EXPECT_EQ(parse_rate("1.5M"), 1'500'000);
  EXPECT_EQ(parse_rate("1.1K/s"), 1100);
  EXPECT_EQ(parse_rate("0.125"), 0.125);
}

TEST(Units, ABareTimeIsSeconds) {
  EXPECT_EQ(parse_time("2"), 2'000'000'000);
  EXPECT_EQ(parse_time("100MS"), 100'000'000);
  EXPECT_EQ(parse_time("50us"), 50'000);
  EXPECT_EQ(parse_time("0.5µs"), 500);
  EXPECT_EQ(parse_time("30d"), 2'592'000'000'000'000);
}

TEST(Units, BandwidthTellsBitsFromBytes) {
  for (const char* text : {"80Gbit/s", "80gbps", "80Gb/s", "10GB/s"}) EXPECT_EQ(parse_bandwidth(text), 1e10) << text;
  EXPECT_EQ(parse_bandwidth("10GiB/s"), 10'737'418'240);
  EXPECT_THAT(usage_error_of([] { parse_bandwidth("10gb/s"); }), HasSubstr("bits or bytes"));
  EXPECT_THAT(usage_error_of([] { parse_bandwidth("90G"); }), HasSubstr("90Gbit/s"));
  EXPECT_THAT(usage_error_of([] { parse_bandwidth("1e308MiB/s"); }), HasSubstr("not a bandwidth"));
}

TEST(Units, NonsenseIsRefusedWithAnExample) {
  for (const char* text : {"", "x", "-1", "nan", "inf", "1e999", "1e308k", "4Q", "1,5", "0x10"}) {
    EXPECT_THAT(usage_error_of([=] { parse_size(text); }), HasSubstr("4K")) << text;
    EXPECT_THAT(usage_error_of([=] { parse_rate(text); }), HasSubstr("50k")) << text;
    EXPECT_THAT(usage_error_of([=] { parse_time(text); }), HasSubstr("100ms")) << text;
  }
  EXPECT_THAT(usage_error_of([] { parse_size("1.5"); }), HasSubstr("whole"));
  EXPECT_THAT(usage_error_of([] { parse_time("1e30"); }), HasSubstr("too large"));
}

TEST(Units, FiguresHaveThreeDigitsAndChangeUnitAfterRounding) {
  EXPECT_EQ(format_time(1234.0), "1.23 us");
  EXPECT_EQ(format_time(999'700.0), "1.00 ms");
  EXPECT_EQ(format_time(87.0), "87 ns");
  EXPECT_EQ(format_rate(45'670'000), "45.7M");
  EXPECT_EQ(format_rate(0.125), "0.125");
  EXPECT_EQ(format_bandwidth(1.5 * 1024 * 1024), "1.50 MiB/s");
  EXPECT_EQ(format_bit_rate(12.5e9), "100 Gbit/s");
  EXPECT_EQ(format_size(4097), "4097 B");
}

}  // namespace
}  // namespace rackgauge
