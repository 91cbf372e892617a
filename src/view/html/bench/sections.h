#pragma once

#include <vector>

#include "view/html/page.h"

namespace rackgauge::html {

// All at once, since they overlay.
void add_benches(Page& page, const std::vector<Result>& results);

}  // namespace rackgauge::html
