#pragma once

#include "view/html/bench/run.h"

namespace rackgauge::html {

Verdict verdict_of(const SavedRun& run);

// The sentence that says whose fault a step's tail was, and the shares as a bar.
Html tail_of(const SavedStep& step, std::string_view lead);
// The bar, and the largest share, for a table.
Html brief_tail_of(const SavedStep& step);
Html flags_of(const SavedStep& step);

}  // namespace rackgauge::html
