#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rackgauge {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);

// Every piece, trimmed; empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);

// None unless all of `text` is one number that fits. An integer may be followed by its base.
template <typename Number>
std::optional<Number> parse_number(std::string_view text, auto... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// "1 thread", "2 threads".
std::string counted(uint64_t count, std::string_view noun);

// "did you mean a or b?" for the known names nearest to a misspelt one; empty if none is near.
std::string did_you_mean(std::string_view typed, std::span<const std::string> known);

}  // namespace rackgauge
