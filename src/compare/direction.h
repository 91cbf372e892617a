// Which way a counter or metric is better, for a result that does not say: judged by its name.
#pragma once

#include <string_view>

#include "compare/figure.h"

namespace rackgauge::compare {

Better better_for(std::string_view name);
bool is_rare_event(std::string_view name);

}  // namespace rackgauge::compare
