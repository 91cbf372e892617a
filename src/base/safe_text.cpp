#include "base/safe_text.h"

#include <algorithm>

#include "base/text.h"

namespace rackgauge {
namespace {

// The length of the character that `text` starts with, by table 3-7 of the Unicode standard; 0 if there is none.
size_t character_length(std::string_view text) {
  const auto within = [&](size_t at, unsigned low, unsigned high) {
    return at < text.size() && static_cast<unsigned char>(text[at]) >= low &&
           static_cast<unsigned char>(text[at]) <= high;
  };
  if (within(0, 0, 0x7f)) return 1;
  if (!within(0, 0xc2, 0xf4)) return 0;
  const auto lead = static_cast<unsigned char>(text.front());
  const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (!within(1, lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80, lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf))
    return 0;
  for (size_t at = 2; at < length; ++at) {
    if (!within(at, 0x80, 0xbf)) return 0;
  }
  return length;
}

}  // namespace

std::string valid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const size_t length = character_length(text);
    valid += length == 0 ? "\uFFFD" : text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return valid;
}

std::string terminal_text(std::string_view text) { return printable(valid_utf8(text)); }

std::string csv_text(std::string_view text) {
  std::string cell = terminal_text(text);
  if (trim(cell).find_first_of("=+-@") == 0) cell.insert(cell.begin(), '\'');
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted += '"';
}

}  // namespace rackgauge
