#pragma once

#include "view/html/bench/shown_run.h"

namespace rackgauge::html {

Verdict bench_verdict(const ShownRun& run);

// The sentence that says whose fault a step's tail was, and the shares as a bar.
Html tail_paragraph(const ShownStep& step, std::string_view lead);
// The bar, and the largest share, for a table.
Html tail_cell(const ShownStep& step);
Html flag_tags(const ShownStep& step);

}  // namespace rackgauge::html
