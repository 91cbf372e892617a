#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace rackgauge {
namespace {

// The length of the control character that UTF-8 `text` starts with, or 0.
size_t control_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return std::iscntrl(lead) != 0 ? 1 : 0;
  // The first and last of each range: the C1 controls, Unicode's Bidi_Control, and its line and paragraph separators.
  constexpr auto kRanges = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"\xC2\x80", "\xC2\x9F"},          // U+0080 to U+009F
      {"\xD8\x9C", "\xD8\x9C"},          // U+061C
      {"\xE2\x80\x8E", "\xE2\x80\x8F"},  // U+200E and U+200F
      {"\xE2\x80\xA8", "\xE2\x80\xAE"},  // U+2028 to U+202E NOLINT(misc-misleading-bidirectional)
      {"\xE2\x81\xA6", "\xE2\x81\xA9"},  // U+2066 to U+2069 NOLINT(misc-misleading-bidirectional)
  });
  for (const auto& [first, last] : kRanges) {
    const std::string_view start = text.substr(0, first.size());
    if (start >= first && start <= last) return first.size();
  }
  return 0;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (true) {
    const size_t end = text.find(separator);
    pieces.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string printable(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  while (!text.empty()) {
    const size_t length = control_length(text);
    safe += length == 0 ? text.front() : '?';
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

bool nests_deeper_than(size_t limit, std::string_view json) {
  size_t depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < json.size() && depth <= limit; ++at) {
    const char letter = json[at];
    if (letter == '\\') ++at;
    if (letter == '"') quoted = !quoted;
    if (!quoted && (letter == '[' || letter == '{')) ++depth;
    if (!quoted && (letter == ']' || letter == '}') && depth > 0) --depth;
  }
  return depth > limit;
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace rackgauge
