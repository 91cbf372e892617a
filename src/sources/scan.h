// Takes the kernel's text apart without copying it.
#pragma once

#include <algorithm>

#include "base/text.h"

namespace rackgauge::sources {

// Up to the separator, which is dropped; or all that is left.
inline std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view piece = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(piece.size() + 1, rest.size()));
  return piece;
}

inline std::string_view take_line(std::string_view& rest) { return take_until(rest, '\n'); }

// Empty at the end.
inline std::string_view take_word(std::string_view& rest) {
  const auto is_blank = [](unsigned char letter) { return letter <= ' '; };
  const auto* const first = std::ranges::find_if_not(rest, is_blank);
  const auto* const last = std::find_if(first, rest.end(), is_blank);
  rest = {last, rest.end()};
  return {first, last};
}

inline std::optional<double> from_hex(std::string_view digits) {
  const std::optional<uint64_t> whole = parse_number<uint64_t>(digits, 16);
  return whole ? std::optional(static_cast<double>(*whole)) : std::nullopt;
}

// Nothing unless the whole word is a number. Integers, which most are, take the faster path.
inline std::optional<double> to_number(std::string_view word) {
  if (word.empty()) return std::nullopt;
  const std::optional<uint64_t> whole = parse_number<uint64_t>(word);
  if (whole) return static_cast<double>(*whole);
  return word.starts_with("0x") ? from_hex(word.substr(2)) : parse_number<double>(word, std::chars_format::fixed);
}

inline std::optional<double> take_number(std::string_view& rest) { return to_number(take_word(rest)); }

// The word with this index, from 0; empty if there are fewer.
inline std::string_view word_at(size_t index, std::string_view words) {
  for (; index > 0; --index) take_word(words);
  return take_word(words);
}

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Whether a list like "rw,relatime" has the item.
inline bool has_item(std::string_view list, std::string_view item, char separator = ',') {
  while (!list.empty()) {
    if (take_until(list, separator) == item) return true;
  }
  return false;
}

// What follows `key` on the first line that starts with that word; empty if none does.
inline std::string_view line_after(std::string_view key, std::string_view lines) {
  while (!lines.empty()) {
    std::string_view line = take_line(lines);
    if (take_word(line) == key) return line;
  }
  return {};
}

// From lines of the form "key value".
inline std::optional<double> number_after(std::string_view key, std::string_view lines) {
  std::string_view line = line_after(key, lines);
  return take_number(line);
}

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// The 12 of "cpu12"; empty if the name is not the prefix and digits.
inline std::string_view digits_after(std::string_view prefix, std::string_view name) {
  if (!name.starts_with(prefix)) return {};
  name.remove_prefix(prefix.size());
  return std::ranges::all_of(name, is_digit) ? name : std::string_view();
}

// Appends it as part of a metric's name: each run of other characters becomes one underscore, and none at the end.
inline std::string& append_name(std::string& name, std::string_view part) {
  bool gap = false;
  for (const char letter : part) {
    const bool plain = is_digit(letter) || ((letter | ' ') >= 'a' && (letter | ' ') <= 'z') || letter == '_';
    if (plain && gap && letter != '_' && !name.ends_with('_')) name += '_';
    if (plain) name += letter;
    gap = !plain;
  }
  return name;
}

inline std::optional<double> scaled(std::optional<double> value, double factor) {
  return value ? std::optional(*value * factor) : std::nullopt;
}

// Dividing keeps 1234 ms exactly the nearest number to 1.234 s, which multiplying does not.
inline std::optional<double> divided(std::optional<double> value, double divisor) {
  return value ? std::optional(*value / divisor) : std::nullopt;
}

// In seconds, from the line "some" or "full" of a pressure file.
inline std::optional<double> pressure_total(std::string_view kind, std::string_view lines) {
  const std::string_view line = line_after(kind, lines);
  return divided(to_number(line.substr(line.rfind('=') + 1)), 1e6);
}

}  // namespace rackgauge::sources
