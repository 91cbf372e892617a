// Quantities as users type and read them. Parsers throw a usage error that shows the accepted forms.
#pragma once

#include <fmt/core.h>

#include <array>
#include <string>
#include <string_view>

#include "base/time.h"

namespace rackgauge {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;
inline constexpr double kBytesPerGigabit = 125e6;

uint64_t parse_size(std::string_view text);         // 64, 4K, 1MiB: powers of 1024.
double parse_rate(std::string_view text);           // 50000, 50k, 1.5M: powers of 1000.
uint64_t parse_count(std::string_view text);        // A whole number, written like a rate.
Nanos parse_time(std::string_view text);            // 2 (seconds), 100ms, 50us.
Nanos parse_time_with_unit(std::string_view text);  // For a limit, where a forgotten unit would let anything pass.
double parse_percent(std::string_view text);        // 0.1%; returns a share of 1.
double parse_bandwidth(std::string_view text);      // 90Gbit/s, 10GiB/s, 1GB/s; returns bytes per second.

// All but format_size, which is exact, give three significant digits.
std::string format_size(uint64_t bytes);
std::string format_rate(double per_second);
std::string format_time(double nanoseconds);
inline std::string format_time(Nanos time) { return format_time(static_cast<double>(time)); }
std::string format_percent(double share);
std::string format_bandwidth(double bytes_per_second);
std::string format_bit_rate(double bytes_per_second);

// "2026-01-31T14:05:09Z", or with milliseconds "2026-01-31T14:05:09.250Z".
inline std::string format_utc(Nanos unix_time, bool with_milliseconds = false) {
  const time_t seconds = unix_time / kSecond;
  std::tm date{};
  std::array<char, 32> text{};
  std::string whole(text.data(), std::strftime(text.data(), text.size(), "%FT%T", gmtime_r(&seconds, &date)));
  return whole += with_milliseconds ? fmt::format(".{:03}Z", unix_time % kSecond / kMillisecond) : "Z";
}

}  // namespace rackgauge
