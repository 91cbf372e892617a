#pragma once

#include "result/rgp.h"
#include "view/html/page.h"

namespace rackgauge::html {

// The result of `rgp info`, for one capture or for many.
void add_captures(Page& page, const std::string& name, const RgpInfoResult& result);

}  // namespace rackgauge::html
