#pragma once

#include <fmt/core.h>

#include "base/output_file.h"
#include "base/safe_text.h"
#include "view/text/style.h"

namespace rackgauge {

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
