#pragma once

#include "view/html/page.h"

namespace rackgauge::html {

void add_stat(Page& page, const Result& result, const Records& intervals);

}  // namespace rackgauge::html
