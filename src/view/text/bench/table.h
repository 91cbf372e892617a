// The table of a run. Its columns have fixed widths, so that each row can be shown as its step finishes.
#pragma once

#include <string>

#include "bench/run_result.h"
#include "view/text/style.h"

namespace rackgauge {

// What is being measured and where, and the column titles.
std::string table_heading(const RunResult& run, Style style);
std::string table_row(size_t number, const StepResult& step, Style style);

// Everything about one step: its count and window, all percentiles, and each worker.
std::string step_details(const StepResult& step, Style style);

std::string link_in_words(const LinkFacts& link);
std::string flag_names(const StepResult& step, std::string_view separator);

}  // namespace rackgauge
