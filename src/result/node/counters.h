#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace rackgauge::node {

// Error counters, by the names that their driver gives them. One that could not be read is left out.
using Counters = std::map<std::string, uint64_t>;

}  // namespace rackgauge::node
