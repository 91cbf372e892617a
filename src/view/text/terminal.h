#pragma once

#include <fmt/core.h>

#include "base/output_file.h"
#include "base/safe_text.h"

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

// Where a text view prints. Each result has one view, `void print(const Result&, Terminal&)`, which serves both its
// command and `show`.
//
// A command whose result grows calls the view again each time, with `result_is_final` false. The view then prints only
// the parts for which is_new() is true, and keeps its summary for the last call.
struct Terminal {
  // Whether the part with this number, counting from 0 in the order of printing, has yet to be printed.
  bool is_new(size_t part) {
    if (part < parts_printed) return false;
    parts_printed = part + 1;
    return true;
  }

  void warning(std::string_view text) const {
    warn(fmt::format("{} {}\n", warning_style.caution("warning:"), terminal_text(text)));
  }

  Sink print;
  Style style;
  Sink warn;  // To standard error.
  Style warning_style;
  bool result_is_final = true;
  size_t parts_printed = 0;
};

}  // namespace rackgauge
