#include "base/safe_text.h"

#include <utf8.h>

#include <algorithm>

#include "base/text.h"

namespace rackgauge {
namespace {

// The C0 and C1 controls, Unicode's Bidi_Control characters, and its line and paragraph separators.
bool steers_a_terminal(uint32_t character) {
  const auto within = [&](uint32_t first, uint32_t last) { return character >= first && character <= last; };
  return character < 0x20 || within(0x7f, 0x9f) || character == 0x61c || within(0x200e, 0x200f) ||
         within(0x2028, 0x202e) || within(0x2066, 0x2069);
}

}  // namespace

std::string valid_utf8(std::string_view text) {
  std::string valid;
  utf8::unchecked::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  return valid;
}

std::string terminal_text(std::string_view text) {
  const std::string valid = valid_utf8(text);
  std::string safe;
  for (auto next = valid.begin(); next != valid.end();) {
    const uint32_t character = utf8::unchecked::next(next);
    utf8::unchecked::append(steers_a_terminal(character) ? '?' : character, std::back_inserter(safe));
  }
  return safe;
}

std::string csv_text(std::string_view text) {
  std::string cell = terminal_text(text);
  if (trim(cell).find_first_of("=+-@") == 0) cell.insert(cell.begin(), '\'');
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted += '"';
}

std::string sh_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char& letter : text) quoted += letter == '\'' ? R"('\'')" : std::string_view(&letter, 1);
  return quoted + '\'';
}

}  // namespace rackgauge
