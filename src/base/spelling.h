#pragma once

#include <span>
#include <string>
#include <string_view>

namespace rackgauge {

// "did you mean a or b?" for the known names nearest to a misspelt one; empty if none is near.
std::string did_you_mean(std::string_view typed, std::span<const std::string> known);

}  // namespace rackgauge
