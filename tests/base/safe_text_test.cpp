#include "base/safe_text.h"

#include <gtest/gtest.h>

#include <set>

#include "base/text.h"

namespace rackgauge {
namespace {

std::string utf8(unsigned code) {
  const auto tail = [&](unsigned shift) { return static_cast<char>(0x80 | (code >> shift & 0x3f)); };
  if (code < 0x80) return {static_cast<char>(code)};
  if (code < 0x800) return {static_cast<char>(0xc0 | code >> 6), tail(0)};
  return {static_cast<char>(0xe0 | code >> 12), tail(6), tail(0)};
}

TEST(SafeText, OnlyWhatSteersATerminalIsReplaced) {
  // Unicode's property Bidi_Control, and its categories Zl and Zp.
  const std::set<unsigned> steering = {0x061c, 0x200e, 0x200f, 0x202a, 0x202b, 0x202c, 0x202d,
                                       0x202e, 0x2066, 0x2067, 0x2068, 0x2069, 0x2028, 0x2029};
  for (unsigned code = 0; code < 0x3000; ++code) {
    const std::string text = "a" + utf8(code) + "b";
    const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0) || steering.contains(code);
    ASSERT_EQ(terminal_text(text), is_control ? "a?b" : text) << code;
    ASSERT_EQ(terminal_text(text), terminal_text(text)) << code;
  }
}

}  // namespace
}  // namespace rackgauge
