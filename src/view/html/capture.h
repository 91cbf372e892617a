#pragma once

#include "view/html/page.h"

namespace rackgauge::html {

// From what `rgp info` saved, for one capture or for many.
void add_captures(Page& page, const Result& result);

}  // namespace rackgauge::html
