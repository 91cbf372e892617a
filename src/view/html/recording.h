#pragma once

#include "view/html/page.h"

namespace rackgauge::html {

// A verdict and charts for each host in it.
void add_recording(Page& page, const std::string& name, const Records& samples);

}  // namespace rackgauge::html
