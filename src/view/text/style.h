#pragma once

#include <string>
#include <string_view>

namespace rackgauge {

// Emphasis for a terminal, or none. Pad text before styling it: the escapes take no room on screen.
struct Style {
  bool colour = false;

  std::string bold(std::string_view text) const { return with("1", text); }
  std::string good(std::string_view text) const { return with("32", text); }
  std::string caution(std::string_view text) const { return with("33", text); }
  std::string bad(std::string_view text) const { return with("31", text); }
  std::string accent(std::string_view text) const { return with("36", text); }

 private:
  std::string with(std::string_view code, std::string_view text) const {
    if (!colour || text.empty()) return std::string(text);
    return std::string("\x1b[").append(code).append("m").append(text).append("\x1b[0m");
  }
};

}  // namespace rackgauge
