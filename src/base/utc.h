#pragma once

#include <fmt/core.h>

#include <array>
#include <ctime>
#include <string>

#include "base/time.h"

namespace rackgauge {

// "2026-01-31T14:05:09Z", or with milliseconds "2026-01-31T14:05:09.250Z".
inline std::string format_utc(Nanos unix_time, bool with_milliseconds = false) {
  const time_t seconds = unix_time / kSecond;
  std::tm date{};
  std::array<char, 32> text{};
  std::string whole(text.data(), std::strftime(text.data(), text.size(), "%FT%T", gmtime_r(&seconds, &date)));
  return whole += with_milliseconds ? fmt::format(".{:03}Z", unix_time % kSecond / kMillisecond) : "Z";
}

}  // namespace rackgauge
