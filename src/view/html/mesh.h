#pragma once

#include "view/html/page.h"

namespace rackgauge::html {

void add_mesh(Page& page, const Result& result);

}  // namespace rackgauge::html
