#pragma once

#include <span>

#include "result/bench/result.h"
#include "view/html/page.h"

namespace rackgauge::html {

struct NamedBench {
  std::string name;
  const BenchResult* result;
};

// All at once, since they overlay.
void add_benches(Page& page, std::span<const NamedBench> results);

}  // namespace rackgauge::html
