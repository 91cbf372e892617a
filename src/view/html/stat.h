#pragma once

#include "result/stat.h"
#include "view/html/page.h"

namespace rackgauge::html {

void add_stat(Page& page, const std::string& name, const StatResult& result);

}  // namespace rackgauge::html
