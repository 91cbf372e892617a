#pragma once

#include <random>
#include <string>
#include <string_view>

namespace rackgauge::fuzz {

// With an extreme value in place of one number, quoted text, list or object. Changing bytes seldom gets there without
// breaking the syntax.
std::string with_edge_value(std::string_view text, std::minstd_rand& random);

}  // namespace rackgauge::fuzz
