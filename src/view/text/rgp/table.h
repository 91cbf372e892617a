// Captures, problems and changes, for people.
#pragma once

#include <string>

#include "rgp/repair.h"
#include "rgp/summary.h"
#include "view/text/style.h"

namespace rackgauge::rgp {

std::string summary_table(std::string_view file, const Contents& contents, const Summary& summary, Style style);
std::string problem_lines(std::string_view file, const Problems& problems, Style style);
std::string change_lines(const std::vector<Edit>& changes);

// Empty unless a clock is a guess.
std::string assumed_clock_warning(ClockKind kind, const std::optional<ClockChoice>& choice, Style style);

}  // namespace rackgauge::rgp
