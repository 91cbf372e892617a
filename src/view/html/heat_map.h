// Every pair of ranks as a cell, which data/page/heat_map.js draws.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "view/html/markup.h"

namespace rackgauge::html {

struct HeatMap {
  struct Pair {
    size_t from;
    size_t to;
    std::optional<double> value;  // None if it failed.
  };

  std::string title;
  std::string unit;
  bool less_is_worse;
  std::span<const std::string> hosts;  // By rank; each may be empty.
  std::span<const size_t> suspects;
  std::vector<Pair> pairs;
};

// Beyond 128 ranks a cell is a block of pairs, and shows the worst of them.
Html draw(const HeatMap& map);

std::optional<double> median_of(std::vector<double> values);

}  // namespace rackgauge::html
