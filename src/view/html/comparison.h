// The page of a result of `compare`.
#pragma once

#include "result/compare.h"
#include "view/html/page.h"

namespace rackgauge::html {

void add_comparison(Page& page, const std::string& name, const compare::CompareResult& result);

}  // namespace rackgauge::html
