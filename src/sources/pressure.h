#pragma once

#include "sources/scan.h"

namespace rackgauge::sources {

// In seconds, from the line "some" or "full" of a pressure file.
inline std::optional<double> pressure_total(std::string_view kind, std::string_view lines) {
  while (!lines.empty()) {
    std::string_view line = take_line(lines);
    if (take_word(line) == kind) return divided(to_number(line.substr(line.rfind('=') + 1)), 1e6);
  }
  return std::nullopt;
}

}  // namespace rackgauge::sources
